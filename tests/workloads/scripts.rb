# Runs Ruby code of known shapes, and says where it was by Ruby's own backtrace. It is used as
# scripts.py is.
require "json"

SECONDS = Float(ARGV.shift)

def clock = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def tell(seconds)
  frames = caller_locations(1).reverse.map { [_1.label, _1.absolute_path || _1.path, _1.lineno] }
  $stdout.syswrite(JSON.generate({ frames:, seconds: }) + "\n")
  false
end

# The work and the backtrace are on one line, so that all the lines can be compared. It is far into
# its method, where Ruby's table of lines has another form.
def busy(name, weight = 1, work = "x = (x * 3 + 1) % 1009; " * 400)
  Object.class_eval(<<~CODE, "(busy)", 1)
    def #{name}(seconds)
      x = 0; (#{'x += 1; ' * 100}) if seconds < 0
      start = clock
      while clock - start < seconds || tell(clock - start) do #{work} end
    end
  CODE
  send(name, SECONDS * weight)
  Object.remove_method(name)
end

# Gives a recorder on a busy machine the time to recognise this interpreter.
def warm_up
  start = clock
  Array.new(10_000, 1).sum while clock - start < 0.1
  pause
end

def pause = sleep(0.3)

module Shop
  module Open
    def serve = busy("in_method")
  end

  class Handler
    @label = "Other"
    include Open
    def initialize = serve
    def self.start = new
  end
end

def methods = Shop::Handler.start

def shares
  busy("one_part", 1)
  busy("three_parts", 3)
end

def callback
  [1].each_with_index do
    "a".gsub(/a/) { busy("in_callback") }
  end
end

def fiber = Fiber.new { busy("in_fiber") }.resume

def threads = %w[in_first in_second].map { |name| Thread.new { busy(name) } }.each(&:join)

def forked = Process.wait(fork { busy("in_child") })

def reused
  4.times do |number|
    busy("reused_#{number}")
    GC.compact
  end
end

def wide_names = %w[größe 计算].each { busy(_1) }

def recurse(depth = 150) = depth.zero? ? busy("at_depth") : recurse(depth - 1)

# Every version of YJIT compiles all of this.
def fibonacci(number = 32) = number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2)

def too_deep = recurse(1500)

def sleeper = tell(sleep(SECONDS) && SECONDS)
def sleeps = sleeper

def parked = tell(0) || $stdin.read

def on_cue
  $stdout.syswrite("\n")
  $stdin.gets
end

ARGV.each { send(_1) }
