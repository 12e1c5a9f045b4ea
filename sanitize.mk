# The forest's tests under AddressSanitizer and UBSan. Needs GCC on Linux.
# It builds a copy in build/sanitize, so the normal build stays as it is.

SANITIZED := build/sanitize
SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

.PHONY: sanitize
sanitize:
	$(PYTHON) -m pip install --quiet Cython setuptools
	rm -rf $(SANITIZED)
	mkdir -p $(SANITIZED)
	tar -c --exclude='*.so' --exclude='*.c' setup.py rcf_core tests/forest | tar -x -C $(SANITIZED)
	python="$$($(PYTHON) -c 'import sys; print(sys.executable)')" && cd $(SANITIZED) && \
	CC=gcc CFLAGS="$(SANITIZERS) -fno-wrapv" LDFLAGS="$(SANITIZERS)" \
		"$$python" setup.py -q build_ext --inplace -j2 && \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
		"$$python" -m pytest -q --capture=sys -c /dev/null --rootdir=. --confcutdir=. tests/forest
