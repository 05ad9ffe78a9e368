# The console's bundle is committed, so only a change to its sources needs these, and Node.js 20.19 or later.
CONSOLE := engine/internal/console/web
CONSOLE_PACKAGES := $(CONSOLE)/node_modules/.package-lock.json

.PHONY: console lint-console check-console

$(CONSOLE_PACKAGES): $(CONSOLE)/package-lock.json
	cd $(CONSOLE) && npm ci --ignore-scripts --no-audit --no-fund

console: $(CONSOLE_PACKAGES)
	cd $(CONSOLE) && node build.js ../bundle

lint-console: $(CONSOLE_PACKAGES)
	cd $(CONSOLE) && npm run lint

# Fails unless the committed bundle is what the sources give.
check-console: $(CONSOLE_PACKAGES)
	cd $(CONSOLE) && node build.js node_modules/.bundle && diff -rq node_modules/.bundle ../bundle
