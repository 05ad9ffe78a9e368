# The environment that the tests of internal/trees also use, through TRAWL_TEST_PYTHON.
ML_ENV ?= $(HOME)/.cache/trawl-ci/ml

$(ML_ENV)/bin/python:
	micromamba create -y -q -p $(ML_ENV) -c conda-forge python=3.12 'lightgbm=4.7.0=cpu*' 'py-xgboost=3.4.2=cpu*'

.PHONY: bench-model
bench-model: | $(ML_ENV)/bin/python
	@go -C tools/bench run ./model -python $(ML_ENV)/bin/python
