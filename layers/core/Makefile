# Run by `sam build`.
# LAYER_ARCH=x86_64 builds a layer that an x86 machine can load, for tests and benchmarks.
LAYER_ARCH ?= aarch64
# SAM runs this file in a copy of its directory, so the repository is found through the file's own path.
ROOT := $(shell dirname "$(strip $(MAKEFILE_LIST))")/../..
PYTHON := $(shell sh "$(ROOT)/scripts/find_python.sh")
SITE = $(ARTIFACTS_DIR)/python
# pip takes each tag literally. Lambda's Amazon Linux 2023 has glibc 2.34.
PLATFORMS = $(foreach tag,2014 _2_17 _2_24 _2_26 _2_27 _2_28 _2_31 _2_34,--platform manylinux$(tag)_$(LAYER_ARCH))

build-CoreLayer:
	$(if $(ARTIFACTS_DIR),,$(error ARTIFACTS_DIR is not set))
	"$(PYTHON)" "$(ROOT)/scripts/check_runtime.py"
	"$(PYTHON)" -m pip install --quiet --disable-pip-version-check --require-hashes --no-deps -r requirements.txt \
		--target "$(SITE)" $(PLATFORMS) --only-binary=:all: --no-compile
	cp -R threadkeep "$(SITE)/"
	rm -rf "$(SITE)/bin" "$(SITE)/opensearch_grpc" "$(SITE)/boto3/data" "$(SITE)/boto3/examples"
	"$(PYTHON)" "$(ROOT)/scripts/trim_layer.py" "$(SITE)"
	find "$(SITE)/botocore/data" -mindepth 1 -maxdepth 1 -type d ! -name ssm -exec rm -rf {} +
	find "$(SITE)" -name __pycache__ -prune -exec rm -rf {} +
# SAM dates every file 1980, which invalidates ordinary bytecode, and Lambda's disk is read-only.
	"$(PYTHON)" -m compileall -q -j0 --invalidation-mode unchecked-hash -s "$(ARTIFACTS_DIR)" -p /opt "$(SITE)"
