package io.trawl;

import io.grpc.CallOptions;
import io.grpc.Context;
import io.grpc.Deadline;
import io.grpc.MethodDescriptor;
import io.grpc.Status.Code;
import java.io.IOException;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;

/** One call, through the nodes that it tries in turn. */
final class Call<T> {
  /** Stands for no limit, and for any that is longer. */
  static final Duration NEVER = Duration.ofDays(3650);

  static final MethodDescriptor<byte[], byte[]> QUERY = Node.method("Query");

  /** A request that any node which lives refuses at once. */
  private static final Request<byte[]> PROBE =
      new Request<>(QUERY, new TableWriter().finish(), Replies::anything);

  private static final Duration PROBE_WITHIN = Duration.ofSeconds(1);

  /** What to send, and how to read the reply. */
  record Request<R>(
      MethodDescriptor<byte[], byte[]> method,
      byte[] message,
      Function<List<byte[]>, Optional<R>> reader) {}

  private final CompletableFuture<T> result = new CompletableFuture<>();
  private final Context.CancellableContext context = Context.current().fork().withCancellation();
  private final Nodes nodes;
  private final Deadline deadline; // null for none
  private final Executor executor; // null for gRPC's own

  Call(Nodes nodes, Duration within, Executor executor) {
    this.nodes = nodes;
    this.executor = executor;
    deadline = earlier(after(within), Context.current().getDeadline());
    result.whenComplete((value, error) -> context.cancel(null));
  }

  static Duration bounded(Duration time) {
    return time.isNegative() ? Duration.ZERO : time.compareTo(NEVER) > 0 ? NEVER : time;
  }

  /** Makes a call that does no harm twice. A node that is silent until overdue gives way. */
  CompletableFuture<T> read(Request<T> request, Duration overdue) {
    return start(order -> ask(order, request, overdue));
  }

  /** Makes a call once. gRPC does not tell if a failed one was sent, so it finds a living node. */
  CompletableFuture<T> write(Request<T> request) {
    BiConsumer<Node, byte[]> send = (node, reply) -> ask(List.of(node), request, NEVER);
    return start(
        order -> {
          if (order.size() == 1) {
            ask(order, request, NEVER);
          } else {
            new Failover<>(order, PROBE, PROBE_WITHIN, send).tryNext();
          }
        });
  }

  private void ask(List<Node> order, Request<T> request, Duration overdue) {
    new Failover<>(order, request, overdue, (node, answer) -> result.complete(answer)).tryNext();
  }

  private CompletableFuture<T> start(Consumer<List<Node>> begin) {
    Runnable step =
        () -> {
          if (deadline != null && deadline.isExpired()) {
            throw new TrawlException.Timeout("the deadline passed");
          }
          begin.accept(nodes.order());
        };
    if (nodes.settled.isDone()) {
      guarded(step);
      return result;
    }
    CompletableFuture<Void> wait = nodes.settled.copy();
    if (deadline != null) {
      long left = deadline.timeRemaining(TimeUnit.NANOSECONDS);
      wait.completeOnTimeout(null, left, TimeUnit.NANOSECONDS);
    }
    wait.thenRunAsync(() -> guarded(step));
    return result;
  }

  /**
   * Tries nodes until one answers. It passes any number that it cannot reach. But at most two work
   * on the request, or a cluster in trouble would get each one many times.
   */
  private final class Failover<R> {
    private final Iterator<Node> untried;
    private final Request<R> request;
    private final Duration overdue;
    private final BiConsumer<Node, R> then;
    private boolean repeated;

    Failover(List<Node> order, Request<R> request, Duration overdue, BiConsumer<Node, R> then) {
      this.untried = order.iterator();
      this.request = request;
      this.overdue = overdue;
      this.then = then;
    }

    void tryNext() {
      Node node = untried.next();
      boolean hasSpare = !repeated && untried.hasNext();
      Deadline limit = hasSpare ? earlier(after(overdue), deadline) : deadline;
      CallOptions options = CallOptions.DEFAULT.withDeadline(limit).withExecutor(executor);
      context.run(
          () ->
              node.send(request.method(), request.message(), options)
                  .thenAccept(outcome -> guarded(() -> settle(node, outcome, limit != deadline))));
    }

    /** A whole reply counts however its stream ended: a node that drains says UNAVAILABLE next. */
    private void settle(Node node, Node.Outcome outcome, boolean hurried) {
      Optional<R> answer;
      try {
        answer = request.reader().apply(outcome.messages());
      } catch (TrawlException.Unavailable e) {
        pass(node, e, true);
        return;
      }
      if (answer.isPresent()) {
        then.accept(node, answer.get());
      } else if (hurried && outcome.status().getCode() == Code.DEADLINE_EXCEEDED) {
        pass(node, new TrawlException.Unavailable(node.address + " did not answer in time"), true);
      } else {
        pass(node, explain(node, outcome.status()), false);
      }
    }

    private void pass(Node node, TrawlException error, boolean worked) {
      if (!(error instanceof TrawlException.Unavailable)) {
        throw error;
      }
      node.avoid();
      if (!untried.hasNext() || worked && repeated) {
        throw error;
      }
      repeated |= worked;
      tryNext();
    }
  }

  /** Takes the next step unless the caller has given up, and ends the call with what it throws. */
  private void guarded(Runnable step) {
    try {
      if (!result.isDone()) {
        step.run();
      }
    } catch (RuntimeException | Error e) { // or the caller would wait for ever
      result.completeExceptionally(e);
    }
  }

  private static TrawlException explain(Node node, io.grpc.Status status) {
    String message = node.address + ": " + status.getDescription();
    if (status.getCause() != null) {
      message += ": " + status.getCause();
    }
    if (status.getCause() instanceof IOException) { // a connection that closed can be UNKNOWN
      return new TrawlException.Unavailable(message);
    }
    return switch (status.getCode()) {
      case OK -> new TrawlException.Unavailable(node.address + " ended the call without an answer");
      case UNAVAILABLE, CANCELLED -> new TrawlException.Unavailable(message);
      case DEADLINE_EXCEEDED -> new TrawlException.Timeout(message);
      case UNAUTHENTICATED -> new TrawlException.Unauthorized(message);
      case RESOURCE_EXHAUSTED -> new TrawlException.TooLarge(message);
      case UNIMPLEMENTED -> new TrawlException.NotFound(message);
      default -> new TrawlException.Internal(message);
    };
  }

  private static Deadline after(Duration time) {
    Duration wait = bounded(time);
    return wait.equals(NEVER) ? null : Deadline.after(wait.toNanos(), TimeUnit.NANOSECONDS);
  }

  private static Deadline earlier(Deadline a, Deadline b) {
    return a == null || b != null && b.isBefore(a) ? b : a;
  }
}
