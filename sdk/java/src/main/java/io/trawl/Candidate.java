package io.trawl;

import java.util.Map;

/**
 * A candidate of an output node.
 *
 * @param id text, so that an id of any size is exact
 * @param score its score
 * @param channels the score from each recall node that found it
 * @param fields the DAG's {@code fields}: each null, a Boolean, Long, Double, Instant or String, or
 *     a List of Long, Double or String
 */
public record Candidate(
    String id, double score, Map<String, Double> channels, Map<String, Object> fields) {}
