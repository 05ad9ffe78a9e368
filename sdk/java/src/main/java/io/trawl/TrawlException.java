package io.trawl;

import java.util.Optional;

/** A failure, as the HTTP API would report it. There is a subclass for each code. */
public class TrawlException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final String code;
  private String node = "";
  private String traceId = "";
  private String trace = "";

  TrawlException(String code, String message) {
    super(message);
    this.code = code;
  }

  /** Makes the error that a node reported, whose code may be newer than this client. */
  static TrawlException of(String code, String message, String node, String traceId, String trace) {
    TrawlException e = of(code, message);
    e.node = node;
    e.traceId = traceId;
    e.trace = trace;
    return e;
  }

  private static TrawlException of(String code, String message) {
    return switch (code) {
      case "bad_request" -> new BadRequest(message);
      case "unauthorized" -> new Unauthorized(message);
      case "not_found" -> new NotFound(message);
      case "too_large" -> new TooLarge(message);
      case "overloaded" -> new Overloaded(message);
      case "internal" -> new Internal(message);
      case "unavailable" -> new Unavailable(message);
      case "timeout" -> new Timeout(message);
      default -> new TrawlException(code, message);
    };
  }

  /**
   * Returns the code, such as {@code not_found}. The message is for people, and may change.
   */
  public String code() {
    return code;
  }

  /** Returns the DAG node to blame, if one is. */
  public Optional<String> node() {
    return Replies.unlessEmpty(node);
  }

  /** Returns the request's name in the logs of the node, if it reached one. */
  public Optional<String> traceId() {
    return Replies.unlessEmpty(traceId);
  }

  /**
   * Returns the trace, as JSON, of a query with {@link Query#debug} that failed as it ran.
   */
  public Optional<String> trace() {
    return Replies.unlessEmpty(trace);
  }

  /** The DAG, a parameter, a row or a setting is wrong. The same call would fail again. */
  public static final class BadRequest extends TrawlException {
    private static final long serialVersionUID = 1;

    /** Makes one, as for a test of your own. */
    public BadRequest(String message) {
      super("bad_request", message);
    }
  }

  /** The token does not allow the call. */
  public static final class Unauthorized extends TrawlException {
    private static final long serialVersionUID = 1;

    /** Makes one, as for a test of your own. */
    public Unauthorized(String message) {
      super("unauthorized", message);
    }
  }

  /** There is no such stored DAG, table or stream. */
  public static final class NotFound extends TrawlException {
    private static final long serialVersionUID = 1;

    /** Makes one, as for a test of your own. */
    public NotFound(String message) {
      super("not_found", message);
    }
  }

  /** The call is past a limit, which the message names. */
  public static final class TooLarge extends TrawlException {
    private static final long serialVersionUID = 1;

    /** Makes one, as for a test of your own. */
    public TooLarge(String message) {
      super("too_large", message);
    }
  }

  /** The node shed the call and did nothing. Do not repeat it at once. */
  public static final class Overloaded extends TrawlException {
    private static final long serialVersionUID = 1;

    /** Makes one, as for a test of your own. */
    public Overloaded(String message) {
      super("overloaded", message);
    }
  }

  /** The node failed, or its reply is damaged. */
  public static final class Internal extends TrawlException {
    private static final long serialVersionUID = 1;

    /** Makes one, as for a test of your own. */
    public Internal(String message) {
      super("internal", message);
    }
  }

  /** No node could be reached, or none is ready. */
  public static final class Unavailable extends TrawlException {
    private static final long serialVersionUID = 1;

    /** Makes one, as for a test of your own. */
    public Unavailable(String message) {
      super("unavailable", message);
    }
  }

  /** The query's timeout or the call's deadline passed, or the caller was interrupted. */
  public static final class Timeout extends TrawlException {
    private static final long serialVersionUID = 1;

    /** Makes one, as for a test of your own. */
    public Timeout(String message) {
      super("timeout", message);
    }
  }
}
