# ARGS goes to the program that a target runs: make demo ARGS='--listen 127.0.0.1:9000'

.PHONY: help demo run test e2e bench lint sqlx postgres

help:
	@sed -n 's/^\([a-z0-9]*\):.*## /make \1	/p' Makefile | expand -t 15

demo: postgres ## Serve a made-up lab, offline
	cargo run --release --locked -- demo $(ARGS)

run: postgres ## Follow LLVM's lists and Buildbot
	cargo run --release --locked -- serve --llvm $(ARGS)

test: postgres ## Run the tests
	cargo test --workspace --locked $(ARGS)

e2e: postgres ## Test against real servers and a browser, on loopback
	e2e/run $(ARGS)

bench: postgres ## Time every page and command, on histories of two sizes
	cargo bench --locked --bench scale -- $(ARGS)

lint: postgres ## Check formatting, lints, types and .sqlx/
	scripts/lint

sqlx: postgres ## Rewrite .sqlx/ after changing a query or a migration
	scripts/sqlx-prepare

postgres: ## Install PostgreSQL's programs, if they are missing
	@scripts/install-postgres
