# The clients for other languages. On Debian, source .ci/install installs what these targets need.
# CLIENTS=python takes one language. CLIENTS_DIR keeps what is installed, in place of a temporary folder.
CLIENTS        ?= python java cpp
CLIENTS_PYTHON ?= python3
export CLIENTS_PYTHON

.PHONY: test-clients bench-clients lint-clients $(CLIENTS:%=lint-client-%)

# Installs the clients side by side, and then runs the tests with the flags that follow.
WITH_CLIENTS = folder=$(or $(CLIENTS_DIR),$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT) && \
	printf '%s\n' $(CLIENTS) | xargs -P 3 -I % sh -c 'tools/clients/%/install "$$0"' "$$folder" && \
	TRAWL_TEST_CLIENTS=$$folder go test ./tools/clients -count 1 -vet=off

test-clients:
	$(WITH_CLIENTS) -parallel 8 $(TESTFLAGS)

# CLIENTS_FLAGS='-rounds 3 -warm 10' takes less time.
bench-clients: export CLIENTS_OPTIMISED = 1
bench-clients:
	@$(WITH_CLIENTS) -run '^$$' -bench Feed -benchtime 1x -timeout 0 $(CLIENTS_FLAGS) \
		-shop "$$(go -C tools/bench run ./shop -items 20000)"

lint-clients: $(CLIENTS:%=lint-client-%)
	$(CLIENTS_PYTHON) -m openapi_spec_validator engine/server/openapi.yaml

lint-client-python:
	ruff check --no-cache --config sdk/python/pyproject.toml sdk/python tools/clients/python
	ruff format --no-cache --config sdk/python/pyproject.toml --diff sdk/python/src tools/clients/python
	$(CLIENTS_PYTHON) -m mypy --config-file sdk/python/pyproject.toml --cache-dir=/dev/null sdk/python/src tools/clients/python

# Checkstyle only warns of departures from Google's style, and so exits with 0.
lint-client-java:
	report=$$(checkstyle -c /google_checks.xml sdk/java/src tools/clients/java/*.java 2>&1) && \
		case $$report in *'[WARN]'*) false;; esac || { echo "$$report"; exit 1; }

# The compiler's own warnings are errors in test-clients. Value's constructors are meant to convert.
lint-client-cpp:
	cppcheck --quiet --error-exitcode=1 --std=c++17 --enable=warning,style,performance,portability \
		--suppress=noExplicitConstructor:sdk/cpp/include/trawl/query.h --suppress=useStlAlgorithm \
		-I sdk/cpp/include sdk/cpp/src tools/clients/cpp
