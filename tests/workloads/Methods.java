// usage: java Methods SECONDS SCENE...
// Each scene is busy for that much of its thread's CPU time. Most then print, as JSON, the JVM's own
// backtrace of their busy method, and the time. That method is on one line, so its line is known.
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import java.util.function.IntUnaryOperator;
import java.util.function.LongUnaryOperator;
import java.util.zip.Deflater;

public class Methods {
  static final ThreadMXBean threads = ManagementFactory.getThreadMXBean();
  static double seconds;
  static volatile long sink;
  static StackTraceElement[] trace;

  static double now() { return threads.getCurrentThreadCpuTime() / 1e9; }

  static void tell(String scene, StackTraceElement[] frames, double spent) {
    StringBuilder text = new StringBuilder();
    for (StackTraceElement frame : frames) {
      text.insert(0, frame.getClassName() + "." + frame.getMethodName() + " " + frame.getFileName()
          + ":" + Math.max(frame.getLineNumber(), 0) + ";");
    }
    System.out.println("{\"scene\": \"Methods." + scene + "\", \"frames\": \"" + text
        + "\", \"seconds\": " + spent + "}");
  }

  static long inner(long x, long n) { if (n == 0) trace = new Throwable().getStackTrace(); for (long i = 0; i < n; i++) x = x * x + i; return x; }
  static long middle(long x, long n) { return inner(x, n) + 1; }
  static long outer(long x, long n) {
    return middle(x, n) + 1;
  }

  // The first call takes the backtrace.
  static void spin(String scene) {
    double start = now();
    for (long n = 0; n == 0 || now() < start + seconds; n = 500) {
      for (int i = 0; i < 200 && (i == 0 || n != 0); i++) sink = outer(i, n);
    }
    tell(scene, trace, now() - start);
  }

  static void plain() { spin("plain"); }

  static void recurse(int depth) {
    if (depth > 0) recurse(depth - 1); else spin("deep");
  }
  static void deep() { recurse(150); }

  // The JVM's own code calls a class's initialiser.
  static class Lazy {
    static { spin("initialiser"); }
    static void touch() {}
  }
  static void initialiser() { Lazy.touch(); }

  static class Worker extends Thread {
    @Override public void run() { threaded(); }
  }
  static void threaded() { spin("threaded"); }

  static void compress() {
    byte[] input = new byte[1 << 16];
    byte[] output = new byte[1 << 17];
    new Random(1).nextBytes(input);
    Deflater deflater = new Deflater();
    for (double start = now(); now() < start + seconds; deflater.reset()) {
      deflater.setInput(input);
      deflater.finish();
      deflater.deflate(output);
    }
  }

  // Mostly prologues, epilogues and the stubs that choose a method.
  static final IntUnaryOperator[] steps = {n -> branch(n - 1), n -> branch(n - 2), n -> branch(n - 3)};
  static int branch(int n) {
    return n < 3 ? n : steps[n % 3].applyAsInt(n) + steps[(n + 1) % 3].applyAsInt(n);
  }
  static void calls() {
    for (double start = now(); now() < start + seconds; ) sink = branch(24);
  }

  // Compiled code pushes registers while it searches a class's interfaces.
  static final Object[] things = {"", 1, 1.0, new StringBuilder(), new Random(), new int[0]};
  static int count() {
    int found = 0;
    for (Object thing : things) {
      found += (thing instanceof Comparable ? 1 : 0) + (thing instanceof CharSequence ? 1 : 0);
    }
    return found;
  }
  static void casts() {
    for (double start = now(); now() < start + seconds; ) {
      for (int i = 0; i < 10_000; i++) sink = count();
    }
  }

  static void onePart() { for (int i = 0; i < 10; i++) sink = inner(i, 200_000); }
  static void threeParts() { for (int i = 0; i < 30; i++) sink = inner(i, 200_000); }
  static void shares() {
    double one = 0;
    double three = 0;
    while (one + three < seconds) {
      double start = now();
      onePart();
      double between = now();
      threeParts();
      one += between - start;
      three += now() - between;
    }
    tell("onePart", new StackTraceElement[0], one);
    tell("threeParts", new StackTraceElement[0], three);
  }

  static synchronized void take() { trace = new Throwable().getStackTrace(); }
  static void blocked() {
    long start = System.nanoTime();
    take();
    tell("blocked", trace, (System.nanoTime() - start) / 1e9);
  }
  static class Waiter extends Thread {
    @Override public void run() { blocked(); }
  }
  static void lock() throws InterruptedException {
    Thread waiter = new Waiter();
    synchronized (Methods.class) {
      waiter.start();
      while (waiter.getState() != Thread.State.BLOCKED) Thread.sleep(1);
      Thread.sleep((long) (seconds * 1000));
    }
    waiter.join();
  }

  public static class Twin00 implements LongUnaryOperator {
    @Override public long applyAsLong(long x) { for (int i = 0; i < 300; i++) x = x * x + i; return x; }
  }
  // Loads a copy of that class under another name, and runs it on a thread of that name.
  static class TwinLoader extends ClassLoader implements Runnable {
    LongUnaryOperator twin;

    TwinLoader(String name) throws Exception {
      try (InputStream file = Methods.class.getResourceAsStream("Methods$Twin00.class")) {
        byte[] code = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1)
            .replace("Twin00", name).getBytes(StandardCharsets.ISO_8859_1);
        twin = (LongUnaryOperator) defineClass(null, code, 0, code.length).getConstructor().newInstance();
      }
    }
    @Override public void run() {
      for (double start = now(); now() < start + seconds; ) {
        for (int i = 0; i < 500; i++) sink = twin.applyAsLong(i);
      }
    }
  }
  static void runTwin(String name) throws Exception {
    Thread thread = new Thread(new TwinLoader(name), name);
    thread.start();
    thread.join();
  }
  static void twins() throws Exception {
    for (int number = 10; number < 22; number++) {
      runTwin("Twin" + number);
      System.gc();
      System.gc();
    }
  }

  static void lastWait() throws InterruptedException {
    Thread.sleep((long) (seconds * 1000));
    Runtime.getRuntime().halt(0);
  }

  public static void main(String[] arguments) throws Exception {
    seconds = Double.parseDouble(arguments[0]);
    for (int i = 1; i < arguments.length; i++) {
      switch (arguments[i]) {
        case "plain": plain(); break;
        case "deep": deep(); break;
        case "initialiser": initialiser(); break;
        case "threaded": { Thread thread = new Worker(); thread.start(); thread.join(); break; }
        case "compress": compress(); break;
        case "calls": calls(); break;
        case "casts": casts(); break;
        case "shares": shares(); break;
        case "lock": lock(); break;
        case "twins": twins(); break;
        case "last_wait": lastWait(); break;
        case "on_cue": System.out.println(); System.in.read(); break;
        // On a busy machine the recorder may be far behind, and needs the process to be there.
        case "linger": Thread.sleep(500); break;
        default: throw new IllegalArgumentException(arguments[i]);
      }
    }
  }
}
