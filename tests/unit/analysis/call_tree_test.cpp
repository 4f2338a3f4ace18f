#include "report/analysis/call_tree.h"

#include <rapidcheck.h>

#include <map>
#include <set>

#include "report/analysis/transform.h"
#include "tests/support/catch.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

using Stacks = std::vector<Samples>;

// Few names and deep stacks, so that most of them recurse.
Stacks arbitrary_stacks() {
  Stacks stacks(*rc::gen::inRange(1, 12));
  for (Samples& samples : stacks) {
    samples.stack = *rc::gen::container<std::vector<std::string>>(
        *rc::gen::inRange(1, 9), rc::gen::element<std::string>("a", "b", "c", "d"));
    samples.samples = *rc::gen::inRange(1, 100);
    samples.end = *rc::gen::element(StackEnd::kWhole, StackEnd::kNoRule);
  }
  return stacks;
}

// Each call is made from another address, as in real code.
Profile profile_of(const Stacks& stacks) {
  ProfileBuilder builder;
  for (Samples samples : stacks) {
    for (std::size_t i = 0; i < samples.stack.size(); ++i)
      samples.stack[i] += "+" + std::to_string(i % 3);
    builder.add(samples);
  }
  return builder.build();
}

using Sums = std::map<std::string, std::uint64_t>;

Sums count_naively(const Stacks& stacks) {
  Sums sums;
  for (const Samples& samples : stacks) {
    std::set<std::string> facts = {"self " + samples.stack.back()};
    for (std::size_t i = 0; i < samples.stack.size(); ++i) {
      facts.insert("total " + samples.stack[i]);
      if (i > 0) facts.insert(samples.stack[i - 1] + " calls " + samples.stack[i]);
    }
    for (const std::string& fact : facts) sums[fact] += samples.samples;
  }
  return sums;
}

Sums paths_of(const CallTree& tree, const Functions& functions) {
  Sums paths;
  std::vector<std::string> names = {""};
  tree.walk(
      [&](CallTree::NodeId id) {
        names.push_back(names.back() + functions.name(tree[id].frame) + ";");
        paths[names.back()] += tree.total(id).samples;
        return true;
      },
      [&](CallTree::NodeId) { names.pop_back(); });
  return paths;
}

TEST_CASE("a sample counts once for each function and each call on its stack") {
  CHECK(rc::check([] {
    const Stacks stacks = arbitrary_stacks();
    const Profile profile = profile_of(stacks);
    const Functions functions(profile);
    const CallGraph graph = call_graph(functions.size(), top_down_tree(functions, of_event(0)));
    Sums by_callees;
    Sums by_callers;
    for (FunctionId id = 0; id < functions.size(); ++id) {
      const CallGraph::Entry& entry = graph.entries[id];
      const std::string& name = functions.name(id);
      for (Sums* sums : {&by_callees, &by_callers}) {
        if (!entry.self.empty()) (*sums)["self " + name] = entry.self.samples;
        if (!entry.total.empty()) (*sums)["total " + name] = entry.total.samples;
      }
      for (const CallGraph::Arc& arc : entry.callees) {
        by_callees[name + " calls " + functions.name(arc.function)] = arc.tally.samples;
      }
      for (const CallGraph::Arc& arc : entry.callers) {
        by_callers[functions.name(arc.function) + " calls " + name] = arc.tally.samples;
      }
    }
    RC_ASSERT(by_callees == count_naively(stacks));
    RC_ASSERT(by_callers == by_callees);
  }));
}

TEST_CASE("a tree's node holds the stacks that start with its path") {
  CHECK(rc::check([] {
    const Stacks stacks = arbitrary_stacks();
    Sums downward;
    Sums upward;
    for (Samples samples : stacks) {
      if (is_truncated(samples.end)) samples.stack.insert(samples.stack.begin(), "[truncated]");
      std::string down;
      std::string up;
      for (std::size_t i = 0; i < samples.stack.size(); ++i) {
        downward[down += samples.stack[i] + ";"] += samples.samples;
        upward[up += samples.stack[samples.stack.size() - 1 - i] + ";"] += samples.samples;
      }
    }
    const Profile profile = profile_of(stacks);
    const Functions functions(profile);
    const CallTree tree = top_down_tree(functions, of_event(0));
    RC_ASSERT(paths_of(tree, functions) == downward);
    RC_ASSERT(paths_of(inverted_tree(tree), functions) == upward);
  }));
}

TEST_CASE("focus keeps and ignore drops the stacks that pass through a function") {
  CHECK(rc::check([] {
    const Stacks stacks = arbitrary_stacks();
    std::uint64_t expected = 0;
    for (const Samples& samples : stacks) {
      const std::set<std::string> names(samples.stack.begin(), samples.stack.end());
      if ((names.contains("a") || names.contains("b")) && !names.contains("d")) {
        expected += samples.samples;
      }
    }
    Profile profile = profile_of(stacks);
    ImageFinder finder({});
    Sources sources(profile, finder);
    filter_stacks(profile, sources, {"[ab]"}, {"d"}, Demangling::kNormal);
    RC_ASSERT(scales_of(profile)[0].total.samples == expected);
  }));
}

TEST_CASE("a stack of the greatest depth makes a tree") {
  const Profile profile =
      ProfileBuilder().add({std::vector<std::string>(4096, "again"), 3}).build();
  const Functions functions(profile);
  const CallGraph graph = call_graph(functions.size(), top_down_tree(functions, of_event(0)));
  CHECK(graph.entries[functions.at(profile.counts[0].leaf)].total.samples == 3);
}

}  // namespace
}  // namespace oprof::test
