// usage: java JavaWork ROUNDS
// Parses, counts and sorts words. It prints the seconds that the rounds took, after a warm-up.
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

public class JavaWork {
  static volatile int sink;

  static void round(int seed) {
    Random random = new Random(seed);
    StringBuilder text = new StringBuilder();
    for (int i = 0; i < 20_000; i++) text.append(Integer.toString(random.nextInt(9000), 36)).append(' ');
    Map<String, Integer> counts = new HashMap<>();
    for (String word : text.toString().split(" ")) counts.merge(word, 1, Integer::sum);
    List<String> words = new ArrayList<>(counts.keySet());
    Collections.sort(words);
    sink = words.hashCode();
  }

  public static void main(String[] arguments) {
    int rounds = Integer.parseInt(arguments[0]);
    for (int i = 0; i < rounds / 2; i++) round(i);
    long start = System.nanoTime();
    for (int i = 0; i < rounds; i++) round(i);
    System.out.println((System.nanoTime() - start) / 1e9);
  }
}
