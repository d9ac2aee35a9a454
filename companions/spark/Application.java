package muster.spark;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;

/** The driver that the coordinator starts with spark-submit. It lasts as long as its standard input. */
public final class Application {
  private Application() {}

  public static void main(String[] arguments) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    new Conversation(input, System.out)
        .hold(() -> Spark.type("org.apache.spark.api.java.JavaSparkContext").getConstructor().newInstance());
    System.exit(0); // Spark's own hook stops the context.
  }
}
