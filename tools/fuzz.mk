.PHONY: fuzz fuzz-list

# Runs every fuzz target in turn, and then fails if any did. FUZZ is a regular expression on "FOLDER TARGET".
# By default Go shrinks each new input for up to a minute, which leaves a target with large seeds a handful of runs.
FUZZTIME ?= 2m
FUZZ     ?= .
FUZZ_LIST = git grep --untracked -Eo '^func Fuzz[[:alnum:]_]*' -- '*_test.go' | \
	sed -E 's|^|./|; s|/[^/]*:func | |' | grep -E '$(FUZZ)'

fuzz-list:
	@$(FUZZ_LIST)

fuzz:
	@targets=$$($(FUZZ_LIST)) || { echo 'no fuzz target matches $(FUZZ)'; exit 1; }; \
	echo "$$targets" | { failed=; \
		while read -r folder target; do \
			echo "== $$folder $$target"; \
			go -C $$folder test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x </dev/null || \
				failed="$$failed $$folder:$$target"; \
		done; \
		test -z "$$failed" || { echo "failed:$$failed"; exit 1; }; }
