.PHONY: bench-dag
bench-dag:
	@go -C tools/bench run ./dag
