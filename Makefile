.PHONY: tools

tools:
	@scripts/tools.sh
