# Needs Debian, g++, npm and micromamba. ANN_FLAGS='-sets glove -engines trawl,faiss' runs a part.
.PHONY: bench-ann
bench-ann:
	go -C tools/bench run ./ann $(ANN_FLAGS)
