#include "report/analysis/changes.h"

#include "report/analysis/load.h"
#include "report/analysis/places.h"

namespace oprof {

MatchedFunctions::MatchedFunctions(const Breakdown& baseline, const Breakdown& changed) {
  const std::vector<FunctionPair> pairs = match_functions(baseline.functions, changed.functions);
  rows_.resize(pairs.size());
  std::vector<bool> sampled(pairs.size());
  for (const SideId id : {kBefore, kAfter}) {
    const Breakdown& side = id == kBefore ? baseline : changed;
    std::vector<std::uint32_t> frames(side.functions.size());
    for (std::uint32_t frame = 0; frame < pairs.size(); ++frame) {
      const std::optional<FunctionId> function =
          id == kBefore ? pairs[frame].baseline : pairs[frame].changed;
      if (!function) continue;
      frames[*function] = frame;
      const ImageId image = side.image_of(*function);
      if (!sampled[frame]) rows_[frame] = {id, {0, image, image, *function}};
    }
    by_location_[id] = side.functions.by_location();
    for (std::uint32_t& frame : by_location_[id]) frame = frames[frame];

    const TallyTable table = side.tabulate([&](const Count& count) {
      RowKey key = side.function_key(count);
      key.label = kNoLabel;
      return key;
    });
    std::vector<std::uint64_t> heaviest(pairs.size());
    for (RowId row = 0; row < table.size(); ++row) {
      const std::uint32_t frame = frames[table.key(row).function];
      if (table.cells(row)[0].weight < heaviest[frame]) continue;
      heaviest[frame] = table.cells(row)[0].weight;
      rows_[frame] = {id, table.key(row)};
      sampled[frame] = true;
    }
  }
}

std::vector<Amounts> compare_functions(const ProfileComparison& comparison,
                                       const MatchedFunctions& functions) {
  std::vector<Amounts> amounts(functions.size());
  comparison.for_each_run([&](SideId side, const CountFilter& filter) {
    std::vector<Tally> run(functions.size());
    for (const Count& count : comparison.side(side).profile->counts) {
      if (filter(count)) run[functions.by_location(side)[count.leaf]] += Tally::of(count);
    }
    for (std::size_t frame = 0; frame < run.size(); ++frame)
      amounts[frame][side].add_run(run[frame]);
  });
  return amounts;
}

ComparedCalls compare_calls(const ProfileComparison& comparison,
                            const MatchedFunctions& functions) {
  ComparedCalls sums{std::vector<Amounts>(functions.size()),
                     std::vector<Amounts>(functions.size())};
  comparison.for_each_run([&](SideId side, const CountFilter& filter) {
    const CallGraph graph = call_graph(
        functions.size(),
        top_down_tree(*comparison.side(side).profile, functions.by_location(side), filter));
    for (std::uint32_t frame = 0; frame < functions.size(); ++frame) {
      const CallGraph::Entry& entry = graph.entries[frame];
      sums.self[frame][side].add_run(entry.self);
      sums.total[frame][side].add_run(entry.total);
      for (const CallGraph::Arc& arc : entry.callees)
        sums.calls[{frame, arc.function}][side].add_run(arc.tally);
    }
  });
  return sums;
}

ComparedTree compare_trees(const ProfileComparison& comparison,
                           const std::function<CallTree(SideId, const CountFilter&)>& tree_of) {
  FrameTree both;
  std::vector<CallTree::End> ends;
  std::vector<Amounts> self(1);
  std::vector<Amounts> total(1);
  comparison.for_each_run([&](SideId side, const CountFilter& filter) {
    const CallTree run = tree_of(side, filter);
    std::vector<CallTree::NodeId> nodes(run.size());
    for (CallTree::NodeId id = 1; id < run.size(); ++id)
      nodes[id] = both.child(nodes[run[id].parent], run[id].frame);
    self.resize(both.size());
    total.resize(both.size());
    for (CallTree::NodeId id = 0; id < run.size(); ++id) {
      self[nodes[id]][side].add_run(run.self(id));
      total[nodes[id]][side].add_run(run.total(id));
      if (!run.self(id).empty()) ends.push_back({nodes[id], run.self(id)});
    }
  });
  return {{std::move(both), ends}, std::move(self), std::move(total)};
}

std::map<ThreadPlace, Amounts> compare_places(const ProfileComparison& comparison,
                                              const Functions& baseline, const Functions& changed) {
  std::map<ThreadPlace, Amounts> amounts;
  std::array places = {Places(baseline), Places(changed)};
  comparison.for_each_run([&](SideId side, const CountFilter& filter) {
    const Profile& profile = *comparison.side(side).profile;
    std::map<ThreadPlace, Tally> run;
    for (const Count& count : profile.counts) {
      const Task& task = profile.tasks[count.task];
      if (!filter(count) || is_idle(profile, task)) continue;
      const std::string_view state = label_value(profile.labels[count.label], kStateKey);
      run[{profile.strings[task.comm], std::string(state.empty() ? "running" : state),
           places[side].brief(count)}] += Tally::of(count);
    }
    for (const auto& [place, tally] : run) amounts[place][side].add_run(tally);
  });
  return amounts;
}

}  // namespace oprof
