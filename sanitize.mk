# The forest's tests under AddressSanitizer and UBSan. Needs GCC on Linux.
# It builds a copy in build/sanitize, so the normal build stays as it is.
# `sanitize` takes every kernel and test. `sanitize-short`, for CI, builds only the kernel that this
# CPU prefers, and leaves out the tests that are slow or statistical.

SANITIZED := build/sanitize
SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

sanitize-short: ONLY_KERNEL = $(shell $(PYTHON) -c 'import rcf_core; print(rcf_core.KERNEL)')
sanitize-short: SANITIZED_TESTS = -k 'oracle or company or release or after_any or damage or safety'

.PHONY: sanitize sanitize-short
sanitize sanitize-short:
	$(PYTHON) -m pip install --quiet Cython setuptools
	rm -rf $(SANITIZED)
	mkdir -p $(SANITIZED)
	tar -c --exclude='*.so' --exclude='*.c' setup.py rcf_core tests/forest \
		tests/manual.py docs/forest.md \
		| tar -x -C $(SANITIZED)
	$(if $(ONLY_KERNEL),cd $(SANITIZED)/rcf_core/_kernel && \
		rm $(patsubst %,%.pyx,$(filter-out $(ONLY_KERNEL),baseline avx2 avx512)) && \
		echo 'NEEDS = {"$(ONLY_KERNEL)": NEEDS["$(ONLY_KERNEL)"]}' >> instruction_sets.py)
	python="$$($(PYTHON) -c 'import sys; print(sys.executable)')" && cd $(SANITIZED) && \
	CC=gcc CFLAGS="$(SANITIZERS) -fno-wrapv" LDFLAGS="$(SANITIZERS)" RCF_OPTIMIZE=-O1 \
		"$$python" setup.py -q build_ext --inplace -j2 && \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
		"$$python" -m pytest -q --capture=sys -c /dev/null --rootdir=. --confcutdir=. \
		-o pythonpath="$$PWD/tests" tests/forest \
		$(SANITIZED_TESTS)
