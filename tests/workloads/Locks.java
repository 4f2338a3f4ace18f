// Threads wait for a lock in the methods locked_*, and by their own choice in idle_*.
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

public class Locks {
  interface Work { void run() throws Exception; }

  static final long MILLISECONDS = 110;

  static Thread beside(Work work) {
    Thread thread = new Thread(() -> {
      try { work.run(); } catch (Exception error) { throw new RuntimeException(error); }
    });
    thread.start();
    return thread;
  }
  static void holdUp(Lock held, Work waiter) throws Exception {
    held.lock();
    Thread thread = beside(waiter);
    Thread.sleep(MILLISECONDS);
    held.unlock();
    thread.join();
  }

  static void locked_monitor() { synchronized (Locks.class) {} }
  static void locked_reentrant(Lock lock) { lock.lock(); }
  static void locked_timed(Lock lock) throws Exception { lock.tryLock(1, TimeUnit.MINUTES); }
  static void locked_reader(ReadWriteLock lock) { lock.readLock().lock(); }
  static void locked_stamped(StampedLock lock) { lock.writeLock(); }
  static void idle_queue(BlockingQueue<Integer> jobs) throws Exception { jobs.take(); }
  static void idle_holder() throws Exception { Thread.sleep(MILLISECONDS); }
  static void idle_join() throws Exception { beside(() -> Thread.sleep(MILLISECONDS)).join(); }

  static void waitInEachWay() throws Exception {
    Thread waiter;
    synchronized (Locks.class) {
      waiter = beside(Locks::locked_monitor);
      idle_holder();
    }
    waiter.join();
    Lock plain = new ReentrantLock(), timed = new ReentrantLock();
    holdUp(plain, () -> locked_reentrant(plain));
    holdUp(timed, () -> locked_timed(timed));
    ReadWriteLock shared = new ReentrantReadWriteLock();
    holdUp(shared.writeLock(), () -> locked_reader(shared));
    StampedLock stamped = new StampedLock();
    holdUp(stamped.asWriteLock(), () -> locked_stamped(stamped));
    BlockingQueue<Integer> jobs = new LinkedBlockingQueue<>();
    waiter = beside(() -> idle_queue(jobs));
    idle_join();
    jobs.put(1);
    waiter.join();
  }

  public static void main(String[] arguments) throws Exception {
    // Twice, as one wait may lack its stack.
    waitInEachWay();
    waitInEachWay();
    // Its thread works, and then waits for the next job.
    ExecutorService pool = Executors.newFixedThreadPool(1);
    pool.submit(() -> { Thread.sleep(MILLISECONDS); return 0; });
    Thread.sleep(3 * MILLISECONDS);
    pool.shutdown();
    // On a busy machine the recorder may be far behind, and needs the process to be there.
    Thread.sleep(500);
  }
}
