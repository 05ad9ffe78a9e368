package io.trawl;

import java.util.List;

/**
 * The reply to a batch.
 *
 * @param applied how many rows the batch had
 * @param ignoredColumns those of its columns that the table does not have
 * @param notFound its patches that found no row or entry; always 0 for a table with a stream
 */
public record Applied(int applied, List<String> ignoredColumns, int notFound) {}
