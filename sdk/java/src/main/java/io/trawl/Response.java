package io.trawl;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The answer to a query.
 *
 * @param results the candidates of each output node, best first
 * @param release the release that answered
 * @param variant the one that answered, if the query named an experiment
 * @param shards how many the cluster has
 * @param answered less than {@code shards} in a partial answer
 * @param degraded the failures of optional nodes, which were skipped
 * @param warnings of candidates that were dropped for want of a score
 * @param why for each id of {@link Query#why}, what became of it at each node
 * @param trace under {@link Query#debug}, the trace as JSON
 * @param traceId the request's name in the node's logs
 * @param took the node's own time
 */
public record Response(
    Map<String, List<Candidate>> results,
    String release,
    Optional<String> variant,
    int shards,
    int answered,
    List<TrawlException> degraded,
    List<String> warnings,
    Map<String, List<Verdict>> why,
    Optional<String> trace,
    String traceId,
    Duration took) {

  /**
   * Returns the candidates of an output node.
   *
   * @throws IllegalArgumentException if the DAG has no such output
   */
  public List<Candidate> get(String node) {
    List<Candidate> candidates = results.get(node);
    if (candidates == null) {
      throw new IllegalArgumentException(
          "there is no output " + node + "; the outputs are " + results.keySet());
    }
    return candidates;
  }

  /**
   * Returns the candidates of an output node as records of your own. A component takes {@code id},
   * {@code score}, {@code channel:NAME} or a field, by its name or its {@link Column}.
   *
   * @throws IllegalArgumentException if the DAG does not return a component's field, or a value
   *     does not fit its component, as a null does not fit a primitive
   */
  public <T extends Record> List<T> get(String node, Class<T> type) {
    return Records.convert(get(node), type);
  }
}
