package io.trawl;

import io.grpc.ChannelCredentials;
import io.grpc.InsecureChannelCredentials;
import io.grpc.MethodDescriptor;
import io.grpc.TlsChannelCredentials;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/**
 * Calls Trawl. Make one and share it between threads.
 *
 * <p>A call that fails throws a {@link TrawlException}, or fails its future with one. Cancelling
 * that future, or interrupting a blocking call, stops the node's work on a query. The deadline of
 * the current gRPC context, as in a gRPC service's handler, holds for every call.
 */
public final class TrawlClient implements AutoCloseable {
  private static final MethodDescriptor<byte[], byte[]> UPDATE = Node.method("Update");
  private static final MethodDescriptor<byte[], byte[]> EVENTS = Node.method("Events");
  private static final Call.Request<Status> STATUS =
      new Call.Request<>(Node.method("Status"), new TableWriter().finish(), Replies::status);
  private static final Duration STATUS_WITHIN = Duration.ofSeconds(5);

  /** Nothing of the caller's runs when a blocking call ends, so it needs no thread of a pool. */
  private static final Executor BLOCKING = Runnable::run;

  private static final Executor ASYNC = null; // gRPC's own pool

  private final Nodes nodes;
  private final Thread follower; // null with fixed addresses

  private TrawlClient(Nodes nodes, Thread follower) {
    this.nodes = nodes;
    this.follower = follower;
  }

  /** Starts a client of nodes that give the same answers, by HOST:PORT of their RPC ports. */
  public static Builder of(String... addresses) {
    return new Builder(List.of(addresses), null);
  }

  /**
   * Starts a client that follows the ready nodes of a cluster, and keeps those that it last knew
   * while ZooKeeper is down.
   *
   * @param name the cluster's {@code cluster.name}, by default main
   * @param zooKeeper HOST:PORT of each ZooKeeper server
   */
  public static Builder ofCluster(String name, String... zooKeeper) {
    if (!name.matches("[A-Za-z0-9][A-Za-z0-9._-]{0,127}")) {
      throw new TrawlException.BadRequest('"' + name + "\" cannot name a cluster");
    }
    return new Builder(List.of(zooKeeper), name);
  }

  /** Runs a DAG, on another node if the first is unavailable. */
  public Response query(Query query) {
    return await(read(query, BLOCKING));
  }

  /**
   * Is {@link #query} without blocking.
   */
  public CompletableFuture<Response> queryAsync(Query query) {
    return failing(() -> read(query, ASYNC));
  }

  /**
   * Sends maps, records or strings of JSON to a table, as one batch of updates. The batch is never
   * sent twice: after {@link TrawlException.Unavailable} or {@link TrawlException.Timeout} it may
   * have been stored.
   */
  public Applied update(String table, Iterable<?> rows, Duration deadline) {
    return await(write(UPDATE, table, rows, deadline, BLOCKING));
  }

  /**
   * Is {@link #update} without blocking.
   */
  public CompletableFuture<Applied> updateAsync(String table, Iterable<?> rows, Duration deadline) {
    return failing(() -> write(UPDATE, table, rows, deadline, ASYNC));
  }

  /**
   * Sends a batch of events to all the tables that a stream feeds. The rest is as for {@link
   * #update}. If each event has an {@code _id}, you may send a batch that failed again.
   */
  public Applied sendEvents(String stream, Iterable<?> rows, Duration deadline) {
    return await(write(EVENTS, stream, rows, deadline, BLOCKING));
  }

  /**
   * Is {@link #sendEvents} without blocking.
   */
  public CompletableFuture<Applied> sendEventsAsync(
      String stream, Iterable<?> rows, Duration deadline) {
    return failing(() -> write(EVENTS, stream, rows, deadline, ASYNC));
  }

  /** Asks one node what it serves. */
  public Status status(Duration deadline) {
    return await(new Call<Status>(nodes, deadline, BLOCKING).read(STATUS, STATUS_WITHIN));
  }

  /**
   * Is {@link #status} without blocking.
   */
  public CompletableFuture<Status> statusAsync(Duration deadline) {
    return new Call<Status>(nodes, deadline, ASYNC).read(STATUS, STATUS_WITHIN);
  }

  /** Ends the connections. Calls under way, and later ones, fail as unavailable. */
  @Override
  public void close() {
    nodes.close();
    if (follower != null) {
      follower.interrupt();
    }
  }

  private CompletableFuture<Response> read(Query query, Executor executor) {
    var request = new Call.Request<>(Call.QUERY, query.encode(), Replies::response);
    return new Call<Response>(nodes, query.deadline(), executor).read(request, query.overdue());
  }

  /** An UpdateRequest and an EventsRequest have the same fields. */
  private CompletableFuture<Applied> write(
      MethodDescriptor<byte[], byte[]> method,
      String name,
      Iterable<?> rows,
      Duration deadline,
      Executor executor) {
    byte[] message = new TableWriter().string(name).string(Json.lines(rows)).finish();
    return new Call<Applied>(nodes, deadline, executor)
        .write(new Call.Request<>(method, message, Replies::applied));
  }

  private static <T> CompletableFuture<T> failing(Supplier<CompletableFuture<T>> call) {
    try {
      return call.get();
    } catch (TrawlException e) {
      return CompletableFuture.failedFuture(e);
    }
  }

  private static <T> T await(CompletableFuture<T> call) {
    try {
      return call.get();
    } catch (InterruptedException e) {
      call.cancel(true);
      Thread.currentThread().interrupt();
      throw new TrawlException.Timeout("the caller was interrupted");
    } catch (ExecutionException e) {
      if (e.getCause() instanceof TrawlException failure) {
        failure.fillInStackTrace(); // the caller's says more than that of gRPC's thread
        throw failure;
      }
      throw new IllegalStateException(e.getCause());
    }
  }

  /**
   * The settings of a client. A wrong one throws {@link TrawlException.BadRequest}.
   */
  public static final class Builder {
    private final List<String> addresses;
    private final String cluster; // null if the addresses are those of nodes
    private String token = "";
    private ChannelCredentials credentials = InsecureChannelCredentials.create();

    private Builder(List<String> addresses, String cluster) {
      if (addresses.isEmpty()) {
        throw new TrawlException.BadRequest("there are no addresses");
      }
      for (String address : addresses) {
        if (!Nodes.isAddress(address)) {
          throw new TrawlException.BadRequest('"' + address + "\" is not HOST:PORT");
        }
      }
      this.addresses = addresses;
      this.cluster = cluster;
    }

    /** Sets the query token or, for anything but queries, the admin token. Null is none. */
    public Builder token(String token) {
      String stripped = token == null ? "" : token.strip();
      if (!stripped.matches("\\p{Print}*")) {
        throw new TrawlException.BadRequest("the token is not printable ASCII");
      }
      this.token = stripped;
      return this;
    }

    /** Uses TLS, and trusts the JVM's roots. */
    public Builder tls() {
      credentials = TlsChannelCredentials.create();
      return this;
    }

    /** Uses TLS, and trusts only the certificates in a PEM file. */
    public Builder tls(Path caFile) {
      try {
        var pem = new ByteArrayInputStream(Files.readAllBytes(caFile));
        if (CertificateFactory.getInstance("X.509").generateCertificates(pem).isEmpty()) {
          throw new CertificateException("the file is empty");
        }
        pem.reset();
        credentials = TlsChannelCredentials.newBuilder().trustManager(pem).build();
        return this;
      } catch (IOException | CertificateException e) {
        throw new TrawlException.BadRequest("cannot read certificates from " + caFile + ": " + e);
      }
    }

    /** Makes a client that connects in the background, so no node needs to be up yet. */
    public TrawlClient build() {
      String bearer = token;
      ChannelCredentials transport = credentials;
      Nodes nodes = new Nodes(address -> new Node(address, transport, bearer));
      if (cluster == null) {
        nodes.set(addresses);
        nodes.settled.complete(null);
        return new TrawlClient(nodes, null);
      }
      nodes.settled.completeOnTimeout(null, 5, TimeUnit.SECONDS);
      Thread follower =
          new Thread(new Cluster(String.join(",", addresses), cluster, nodes), "trawl-zookeeper");
      follower.setDaemon(true);
      follower.start();
      return new TrawlClient(nodes, follower);
    }
  }
}
