# `make test` runs the C tests, then the Python tests. ONLY='cfg.*' runs only those C tests.
TEST_JOBS ?= $(shell nproc | awk '{ print ($$1 < 4 ? $$1 : 4) }')
TEST_VENV := $(BUILD)/test-venv
# Set it to a Python that has tests/requirements.txt, and nothing is installed.
TEST_PYTHON ?= $(TEST_VENV)/bin/python
TEST_PYTHON_READY := $(if $(filter $(TEST_VENV)/%,$(TEST_PYTHON)),$(TEST_VENV)/installed)
TEST_ENVIRONMENT = NN_PROGRAM=$(abspath $(PROGRAM)) OMP_WAIT_POLICY=passive

.PHONY: test test-c test-python sanitize
test:
	@$(MAKE) --no-print-directory test-c
	@$(if $(ONLY),,$(MAKE) --no-print-directory test-python)

# A second make sees the libraries that `deps` has just installed.
test-c: deps
	@$(MAKE) --no-print-directory $(JOBS) $(PROGRAM) $(TESTS)
	$(TEST_ENVIRONMENT) $(TESTS) --jobs=$(TEST_JOBS) $(if $(ONLY),'$(ONLY)')

test-python: deps $(TEST_PYTHON_READY)
	@$(MAKE) --no-print-directory $(JOBS) all
	$(TEST_ENVIRONMENT) $(TEST_PYTHON) -m pytest --numprocesses=$(TEST_JOBS) tests

$(TEST_VENV)/installed: tests/requirements.txt | deps
	python3 -m venv $(TEST_VENV)
	$(TEST_VENV)/bin/pip install --quiet --disable-pip-version-check --no-compile --requirement $<
	@touch $@

SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
# In loops over tensors, UBSan's pointer checks take most of the time. ASan still checks each access.
ifneq ($(filter -fsanitize=address%,$(CFLAGS)),)
$(BUILD)/src/cpu/vector/%.o $(BUILD)/src/ops/%.o: \
    private override CFLAGS += -fno-sanitize=null,alignment,object-size,pointer-overflow
endif
# Up to GCC 13, the leak checker can crash on the thread-local data of a library loaded at run time.
sanitize: export ASAN_OPTIONS := intercept_tls_get_addr=0
# A second thread costs the small tests more than it gives. nproc obeys this too, so the numbers of
# jobs are passed on.
sanitize: export OMP_NUM_THREADS := 1
sanitize:
	@$(MAKE) --no-print-directory test-c JOBS=$(JOBS) TEST_JOBS=$(TEST_JOBS) GPU=0 BUILD=$(BUILD)/sanitize PROGRAM=$(BUILD)/sanitize/nn \
	    CFLAGS='-O1 -g1 -fno-omit-frame-pointer $(SANITIZERS)'
