import java.util.List;
import org.apache.spark.api.java.JavaSparkContext;

/** Runs a shell command in two tasks, and prints their output. */
public class RunCommand {
  public static void main(String[] arguments) {
    try (var spark = new JavaSparkContext()) {
      var tasks = spark.parallelize(List.of(0, 1), 2);
      tasks.pipe(List.of("sh", "-c", "cat > /dev/null; " + arguments[0])).collect().forEach(System.out::println);
    }
  }
}
