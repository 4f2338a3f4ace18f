#pragma once

#include <random>

#include "report/html/page_model.h"

namespace oprof::page {

// Makes the call tree smaller without making any total wrong on average. Rare stacks are replaced
// by a random sample of them, each of which stands for a lot of up to a given share. Frames that
// hold several lots keep their totals, and each function its self and its total of all time.
class StackThinner {
 public:
  explicit StackThinner(Model& model);

  // It may be called again, with a greater lot.
  void thin(double lot);
  // Functions that are in no stack that is left, and whose total is at most this share, lose their
  // names. Only after thin().
  void drop_names(double share);
  // By frame: the sum of its totals' shares. Only after thin().
  [[nodiscard]] const std::vector<double>& shares() const { return shares_; }

 private:
  [[nodiscard]] std::vector<NodeId> anchors(double least) const;
  void sample(Side& side, const std::vector<NodeId>& anchors, double lot);
  void take_totals();
  void rebuild_tree();

  Model& model_;
  FrameId pruned_;
  std::vector<double> shares_;
  double least_named_ = 0;
  std::mt19937_64 random_;  // With its default seed, so one profile always gives one page.
};

}  // namespace oprof::page
