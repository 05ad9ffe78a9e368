package io.trawl;

import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** A request to run a DAG. It never changes: each method returns a copy, so it can be shared. */
public final class Query {
  private static final Duration DEFAULT_TIMEOUT = Duration.ofMillis(500);

  /** How long past a query's timeout a node that lives may take to answer. */
  private static final Duration GRACE = Duration.ofMillis(250);

  private String stored = "";
  private String dag = "";
  private Map<String, Object> params = Map.of();
  private Duration timeout = DEFAULT_TIMEOUT;
  private Duration deadline = Call.NEVER;
  private Instant now;
  private boolean partial;
  private String variant = "";
  private int debug;
  private List<String> why = List.of();

  private Query() {}

  /** Names a stored DAG, or an experiment. */
  public static Query stored(String name) {
    Query q = new Query();
    q.stored = Objects.requireNonNull(name);
    return q;
  }

  /** Gives the JSON of a DAG. Nodes cache plans by this text, so put what varies in parameters. */
  public static Query inline(String json) {
    Query q = new Query();
    q.dag = Objects.requireNonNull(json);
    return q;
  }

  /** Sets a parameter: null, a boolean, number, string, time, array, collection, map or record. */
  public Query param(String name, Object value) {
    return params(Collections.singletonMap(name, value));
  }

  /** Sets several parameters. */
  public Query params(Map<String, ?> values) {
    Query q = copy();
    q.params = new LinkedHashMap<>(params);
    q.params.putAll(values);
    return q;
  }

  /** Sets how long a node may work: 500 ms by default. */
  public Query timeout(Duration timeout) {
    if (timeout.isNegative() || timeout.isZero()) {
      throw new TrawlException.BadRequest("the timeout is " + timeout + "; give one above 0");
    }
    Query q = copy();
    q.timeout = Call.bounded(timeout);
    return q;
  }

  /** Sets how long the whole call may take, retries included. The node stops then too. */
  public Query deadline(Duration deadline) {
    Query q = copy();
    q.deadline = Objects.requireNonNull(deadline);
    return q;
  }

  Duration deadline() {
    return deadline;
  }

  /**
   * Sets what {@code now()} returns in expressions.
   */
  public Query now(Instant now) {
    Query q = copy();
    q.now = now;
    return q;
  }

  /** Accepts an answer from fewer than all shards. */
  public Query partial(boolean partial) {
    Query q = copy();
    q.partial = partial;
    return q;
  }

  /** Forces one of the experiment's variants. */
  public Query variant(String variant) {
    Query q = copy();
    q.variant = Objects.requireNonNull(variant);
    return q;
  }

  /** Asks for a trace with so many candidates of each node. */
  public Query debug(int candidates) {
    Query q = copy();
    q.debug = candidates;
    return q;
  }

  /** Asks what became of these ids at each node. */
  public Query why(String... ids) {
    Query q = copy();
    q.why = List.of(ids);
    return q;
  }

  private Query copy() {
    Query q = new Query();
    q.stored = stored;
    q.dag = dag;
    q.params = params;
    q.timeout = timeout;
    q.deadline = deadline;
    q.now = now;
    q.partial = partial;
    q.variant = variant;
    q.debug = debug;
    q.why = why;
    return q;
  }

  /** Returns when a silent node gives way to another. Why has a deadline of its own. */
  Duration overdue() {
    return why.isEmpty() ? timeout.plus(GRACE) : Call.NEVER;
  }

  /** Writes a QueryRequest, whose fields come in the order of sdk/trawl.fbs. */
  byte[] encode() {
    return new TableWriter()
        .string(stored)
        .string(dag)
        .absent() // params: the node reads json_params just as it reads those of HTTP
        .string(params.isEmpty() ? "" : Json.write(params, "the parameters"))
        .number(timeout.toNanos())
        .absent() // patience_ns: each call is a stream, with gRPC's own deadline
        .number(now == null ? null : micros(now))
        .number(partial ? 1L : null)
        .number(debug > 0 ? Long.valueOf(debug) : null)
        .strings(why)
        .string(variant)
        .finish();
  }

  private static long micros(Instant time) {
    try {
      return Math.addExact(
          Math.multiplyExact(time.getEpochSecond(), 1_000_000), time.getNano() / 1000);
    } catch (ArithmeticException e) {
      throw new TrawlException.BadRequest("now is out of range: " + time);
    }
  }
}
