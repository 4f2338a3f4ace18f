# Threads wait for a lock in the methods locked_*, and by their own choice in idle_*.
require "monitor"

SECONDS = 0.11

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
def locked_synchronize(lock) = lock.synchronize {}
def locked_lock(lock) = lock.lock.unlock
def locked_monitor(lock) = lock.synchronize {}
def locked_interpreter(finish) = (100.times {} while now < finish)
def idle_queue(jobs) = jobs.pop
def idle_holder(lock) = lock.synchronize { sleep SECONDS }
def idle_condition(lock) = lock.synchronize { ConditionVariable.new.wait(lock, SECONDS) }
def idle_join = Thread.new { sleep SECONDS }.join

# Twice, as one wait may lack its stack.
2.times do
  { locked_synchronize: Mutex.new, locked_lock: Mutex.new, locked_monitor: Monitor.new }.each do |name, lock|
    lock.synchronize { Thread.new { send(name, lock) }.tap { sleep SECONDS } }.join
  end
  jobs = Queue.new
  waiter = Thread.new { idle_queue(jobs) }
  idle_holder(Mutex.new)
  jobs << 1
  waiter.join
  idle_condition(Mutex.new)
  idle_join
end
finish = now + 6 * SECONDS
2.times.map { Thread.new { locked_interpreter(finish) } }.each(&:join)
