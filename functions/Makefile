# Run by `sam build`, for each function. It ships bytecode, for the reason given in layers/core/Makefile.
# SAM runs this file in a copy of its directory, so the repository is found through the file's own path.
ROOT := $(shell dirname "$(strip $(MAKEFILE_LIST))")/..
PYTHON := $(shell sh "$(ROOT)/scripts/find_python.sh")

build-%Function:
	$(if $(ARTIFACTS_DIR),,$(error ARTIFACTS_DIR is not set))
	"$(PYTHON)" "$(ROOT)/scripts/check_runtime.py"
	cp -R "$$(echo $* | tr '[:upper:]' '[:lower:]')" "$(ARTIFACTS_DIR)/"
	find "$(ARTIFACTS_DIR)" -name __pycache__ -prune -exec rm -rf {} +
	"$(PYTHON)" -m compileall -q --invalidation-mode unchecked-hash -s "$(ARTIFACTS_DIR)" -p /var/task "$(ARTIFACTS_DIR)"
