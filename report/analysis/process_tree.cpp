#include "report/analysis/process_tree.h"

#include <algorithm>
#include <initializer_list>
#include <iterator>
#include <map>
#include <tuple>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/query/event_coverage.h"
#include "report/analysis/load.h"

namespace oprof {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

// Also under a longer name, such as aarch64-linux-gnu-g++-12.
bool is_compiler(std::string_view program) {
  const std::vector<std::string_view> parts = split(base_name(program), '-');
  return std::ranges::any_of(parts, [](std::string_view part) {
    return is_one_of(part, {"cc",      "c++",    "gcc",      "g++",   "clang",  "clang++", "cc1",
                            "cc1plus", "cc1obj", "gfortran", "f951",  "gnat1",  "gdc",     "d21",
                            "nvcc",    "rustc",  "swiftc",   "javac", "ccache", "sccache"});
  });
}

bool is_source_name(std::string_view word) {
  const std::size_t dot = word.rfind('.');
  return dot != std::string_view::npos && dot != 0 && !word.starts_with('-') &&
         is_one_of(word.substr(dot + 1),
                   {"c",  "cc", "cpp", "cxx", "c++", "C",   "cppm", "ii", "m",     "mm",  "S",
                    "cu", "rs", "f",   "F",   "f90", "F90", "adb",  "d",  "swift", "java"});
}

using NodeKey = std::tuple<HostId, std::uint32_t, WallTime>;

// The latest process with that pid to start no later.
std::optional<std::size_t> latest_process(const std::map<NodeKey, std::size_t>& index, HostId host,
                                          std::uint32_t pid, WallTime time) {
  const auto after = index.upper_bound({host, pid, time});
  if (after == index.begin()) return std::nullopt;
  const auto& [key, node] = *std::prev(after);
  if (std::get<0>(key) != host || std::get<1>(key) != pid) return std::nullopt;
  return node;
}

void add_sampled_times(const Profile& profile, ProcessTree& tree) {
  for (const Count& count : profile.cpu_time) {
    const std::optional<std::size_t> index = tree.node_of_task[count.task];
    if (!index) continue;
    ProcessNode& node = tree.nodes[*index];
    node.cpu = sum_of(node.cpu, busy_time(profile, count));
    node.samples += count.samples;
  }
  for (const Count& count : profile.counts) {
    const std::optional<std::size_t> index = tree.node_of_task[count.task];
    if (index) tree.nodes[*index].runnable += runnable_time(profile, count);
  }
}

// Else its clock holds time from outside the profile.
bool was_seen_whole(const Profile& profile, const ProcessNode& node) {
  const Process& process = *node.process;
  if (process.end == 0 || process.end > profile.range().end) return false;
  return node.wall == node.life.length() && process.start >= profile.range().begin;
}

}  // namespace

std::string command_of(const Process& process) {
  std::string command = process.command_line;
  while (command.ends_with('\0')) command.pop_back();
  std::ranges::replace(command, '\0', ' ');
  return command;
}

std::string compiled_source(const Process& process) {
  const std::vector<std::string_view> words = split(process.command_line, '\0');
  if (words.empty() || !is_compiler(words.front())) return {};
  std::string_view source;
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (is_one_of(words[i], {"-o", "-MF", "-MT", "-MQ", "-include", "-dumpbase", "-dumpbase-ext",
                             "-main-file-name", "-dependency-file"})) {
      ++i;
    } else if (is_source_name(words[i]) && words[i] != source) {
      // A make rule's file ends in .d too.
      if (words[i].ends_with(".d") && is_one_of(words[i - 1], {"-MD", "-MMD"})) continue;
      if (!source.empty()) return {};
      source = words[i];
    }
  }
  return std::string(source);
}

ProcessTree::ProcessTree(const Profile& profile) {
  const TimeRange range = profile.range();
  // The clock of a start that was read from /proc is so coarse that a parent and its child may
  // share one, so the pid settles their order.
  std::map<std::tuple<WallTime, std::uint32_t, HostId>, const Process*> ordered;
  for (const Process& process : profile.processes) {
    ordered[{process.start, process.pid, process.host}] = &process;
  }
  std::map<NodeKey, std::size_t> index;
  std::vector<bool> inside_compiler;
  for (const auto& [order, process] : ordered) {
    ProcessNode node{.process = process};
    const HostTimes recorded = times_of_host(profile, process->host);
    const WallTime last = recorded.all.empty() ? range.end : recorded.all.back().end;
    node.life = range.within({process->start, process->end != 0 ? process->end : last});
    node.wall = time_within(recorded.all, node.life);
    if (time_within(recorded.timed, node.life) >= node.wall) node.cpu = 0;
    node.tree_cpu = 0;
    node.parent = latest_process(index, process->host, process->parent_pid, process->start);
    (node.parent ? nodes[*node.parent].children : roots).push_back(nodes.size());
    const bool inside = node.parent && inside_compiler[*node.parent];
    if (!inside) node.source = compiled_source(*process);
    inside_compiler.push_back(inside || !node.source.empty());
    index[{process->host, process->pid, process->start}] = nodes.size();
    nodes.push_back(std::move(node));
  }
  for (const Task& task : profile.tasks) {
    // A process's start is stored less finely than a task's.
    node_of_task.push_back(
        latest_process(index, task.host, task.pid, task.process_start + kMicrosecond));
  }
  add_sampled_times(profile, *this);
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (node->process->cpu_time >= 0 && was_seen_whole(profile, *node)) {
      node->cpu = node->process->cpu_time;
    } else {
      node->samples_lost = node->cpu && lost_samples_within(profile, node->life);
    }
    node->tree_cpu = sum_of(node->tree_cpu, node->cpu);
    if (const std::optional<std::size_t> parent = node->parent) {
      nodes[*parent].tree_cpu = sum_of(nodes[*parent].tree_cpu, node->tree_cpu);
    }
  }
}

}  // namespace oprof
