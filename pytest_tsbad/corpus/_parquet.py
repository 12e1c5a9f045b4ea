"""Reading a Parquet file as a table."""

from collections.abc import Sequence
from urllib.parse import unquote

import numpy as np
import pandas as pd

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.corpus._files import File
from pytest_tsbad.corpus._table import Header, Table


def read_parquet(file: File, by: Sequence[str] = (), only_by: bool = False) -> Table:
    """A folder such as `host=web1` above the file stands for a `by` column, as in Hive's layout."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise TsbadError(f"{file}: Parquet needs pyarrow: pip install pyarrow") from error
    with file.open_bytes() as stream:
        if not file.size:
            return Table.of(pd.DataFrame(), str(file))
        try:
            source = stream if file.member else str(file.path)  # a path is read without the GIL
            header = Header(str(file), tuple(pyarrow.parquet.read_schema(source).names))
            keys = [header.names[i] for name in by for i in header.find(name)]
            # In nanoseconds, the year 9999 would wrap round to 1816.
            parquet = pyarrow.parquet.ParquetFile(
                source, read_dictionary=keys, coerce_int96_timestamp_unit="us"
            )
            cells = parquet.read(keys or header.names[:1] if only_by else None)
            for column in parquet.schema:
                place = cells.schema.get_field_index(column.name)
                if column.physical_type == "INT96" and place >= 0:  # Spark's times, in UTC
                    times = cells[place].cast(pyarrow.timestamp("us", "UTC"))
                    cells = cells.set_column(place, column.name, times)
            frame = cells.to_pandas(ignore_metadata=only_by, split_blocks=True)
        except pyarrow.ArrowException as error:
            raise TsbadError(f"{file}: cannot be read as Parquet: {error}") from error
    pairs = (part.split("=", 1) for part in file.location.parent.parts if "=" in part)
    folders = {name.casefold(): unquote(value) for name, value in pairs}
    for name in by:
        if not header.find(name) and (value := folders.get(name.casefold())) is not None:
            frame[name] = pd.Categorical.from_codes(np.zeros(len(frame), int), pd.Index([value]))
    return Table.of(frame, str(file))
