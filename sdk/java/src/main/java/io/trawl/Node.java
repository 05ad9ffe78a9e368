package io.trawl;

import io.grpc.CallOptions;
import io.grpc.ChannelCredentials;
import io.grpc.ClientCall;
import io.grpc.ConnectivityState;
import io.grpc.Grpc;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;

/** The connection to one node, which is made again whenever it breaks. */
final class Node {
  /** For how long a node that was unavailable is called only for want of another. */
  private static final long AVOID_NANOS = TimeUnit.SECONDS.toNanos(5);

  private static final Executor IN_A_SECOND =
      CompletableFuture.delayedExecutor(1, TimeUnit.SECONDS);

  private static final Metadata.Key<String> AUTHORIZATION =
      Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);

  private static final MethodDescriptor.Marshaller<byte[]> BYTES =
      new MethodDescriptor.Marshaller<>() {
        @Override
        public InputStream stream(byte[] message) {
          return new ByteArrayInputStream(message);
        }

        @Override
        public byte[] parse(InputStream message) {
          try {
            return message.readAllBytes();
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
        }
      };

  /** The messages that came back, and the status that ended them. */
  record Outcome(List<byte[]> messages, io.grpc.Status status) {}

  final String address;
  final ManagedChannel channel;
  private final String token;
  private volatile long avoidUntil = System.nanoTime();

  Node(String address, ChannelCredentials credentials, String token) {
    this.address = address;
    this.token = token;
    channel =
        Grpc.newChannelBuilder("dns:///" + address, credentials)
            .defaultLoadBalancingPolicy("round_robin") // over the addresses of one host name
            .disableServiceConfigLookUp()
            .proxyDetector(target -> null)
            .maxInboundMessageSize(Integer.MAX_VALUE)
            .keepAliveTime(10, TimeUnit.SECONDS)
            .keepAliveTimeout(5, TimeUnit.SECONDS)
            .build();
    keepConnected();
  }

  /** Describes a method. To a node, every call is a stream of one request and its replies. */
  static MethodDescriptor<byte[], byte[]> method(String name) {
    return MethodDescriptor.newBuilder(BYTES, BYTES)
        .setType(MethodDescriptor.MethodType.SERVER_STREAMING)
        .setFullMethodName("trawl.v1.Trawl/" + name)
        .build();
  }

  CompletableFuture<Outcome> send(
      MethodDescriptor<byte[], byte[]> method, byte[] request, CallOptions options) {
    CompletableFuture<Outcome> outcome = new CompletableFuture<>();
    Metadata headers = new Metadata();
    if (!token.isEmpty()) {
      headers.put(AUTHORIZATION, "Bearer " + token);
    }
    ClientCall<byte[], byte[]> call = channel.newCall(method, options);
    call.start(
        new ClientCall.Listener<>() {
          private final List<byte[]> messages = new ArrayList<>();

          @Override
          public void onMessage(byte[] message) {
            messages.add(message);
          }

          @Override
          public void onClose(io.grpc.Status status, Metadata trailers) {
            outcome.complete(new Outcome(messages, status));
          }
        },
        headers);
    call.request(Integer.MAX_VALUE);
    call.sendMessage(request);
    call.halfClose();
    return outcome;
  }

  boolean isAvoided() {
    return avoidUntil - System.nanoTime() > 0;
  }

  void avoid() {
    avoidUntil = System.nanoTime() + AVOID_NANOS;
  }

  /** Tries a lost connection every second. By itself, gRPC would come to wait two minutes. */
  private void keepConnected() {
    ConnectivityState state = channel.getState(true);
    if (state == ConnectivityState.TRANSIENT_FAILURE) {
      IN_A_SECOND.execute(
          () -> {
            channel.resetConnectBackoff();
            keepConnected();
          });
    } else if (state != ConnectivityState.SHUTDOWN) {
      channel.notifyWhenStateChanged(state, this::keepConnected);
    }
  }
}
