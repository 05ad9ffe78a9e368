# Needs Debian, g++, npm and micromamba. ANN_FLAGS='-sets glove -engines trawl,faiss' runs a part.
# The first run builds the indexes, and most of that time goes to the graphs of a million rows.
# ANN_FLAGS="-skip '(?i)shop.*hnsw'" leaves those out.
.PHONY: bench-ann
bench-ann:
	go -C tools/bench run ./ann $(ANN_FLAGS)
