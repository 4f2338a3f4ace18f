# Marks up one of Ruby's own files with RDoc, and says how long that took.
#
#     ruby-work.rb ROUNDS
require "rdoc"

text = File.read($LOAD_PATH.resolve_feature_path("optparse")[1]).scan(/^ *# ?(.*\n)/).join
start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
Integer(ARGV[0]).times { RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(text) }
puts Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
