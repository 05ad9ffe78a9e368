package io.trawl;

/**
 * What became of an id at one node of a DAG.
 *
 * @param node the node's id
 * @param outcome kept, absent, filtered, excluded, cut, capped or missed
 * @param detail for people; its wording may change
 * @param position where the id was kept, or would have been if it was cut, from 1; otherwise 0
 */
public record Verdict(String node, String outcome, String detail, int position) {}
