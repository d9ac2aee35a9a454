package muster.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.security.MessageDigest;
import java.util.UUID;

/** Lends a running SparkContext to Muster, on a loopback port that wants a password as its first line. */
public final class Session {
  private static final int GREETING_MS = 10_000;

  private final String password = UUID.randomUUID().toString();
  private ServerSocket listener;

  /** Takes a JavaSparkContext, and returns "PORT PASSWORD". Stages inherit the caller's job group and pool. */
  public String open(Object context) throws IOException {
    listener = new ServerSocket(0, 0, InetAddress.getByName("127.0.0.1"));
    Conversation.inBackground(
        () -> {
          while (true) {
            Socket caller = listener.accept();
            Conversation.inBackground(() -> serve(caller, context));
          }
        });
    return listener.getLocalPort() + " " + password;
  }

  /** A job that has begun runs on. */
  public void close() throws IOException {
    listener.close();
  }

  private Void serve(Socket caller, Object context) throws Exception {
    try (Socket socket = caller) {
      socket.setSoTimeout(GREETING_MS);
      socket.setTcpNoDelay(true);
      BufferedReader input = new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8));
      char[] given = new char[password.length() + 1];
      for (int at = 0; at < given.length; at++) given[at] = (char) input.read();
      if (!MessageDigest.isEqual(new String(given).getBytes(UTF_8), (password + "\n").getBytes(UTF_8))) return null;
      socket.setSoTimeout(0);
      new Conversation(input, new PrintStream(socket.getOutputStream(), false, "UTF-8")).hold(() -> context);
    }
    return null;
  }
}
