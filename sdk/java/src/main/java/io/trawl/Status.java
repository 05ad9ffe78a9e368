package io.trawl;

/**
 * What a node serves.
 *
 * @param release empty until one serves
 * @param ready whether the node gives whole answers
 * @param json the whole body of {@code GET /v1/status}, which tells more
 */
public record Status(String release, boolean ready, String json) {}
