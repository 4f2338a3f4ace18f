#pragma once

#include <utility>

#include "libop/base/error.h"
#include "libop/model/profile.h"
#include "libop/query/specification.h"

namespace oprof {

// Thrown when there is nothing to show. It says why, and what the source does hold.
class EmptyResult : public Error {
 public:
  using Error::Error;
};

// Answers a specification: a SessionSource from files, and a FleetSource from a database. It prints
// nothing and changes nothing.
class ProfileSource {
 public:
  virtual ~ProfileSource() = default;

  // These two are cheap, and help to choose a Detail.
  [[nodiscard]] virtual Separation separation() const = 0;
  [[nodiscard]] virtual TimeRange stored_range() const = 0;  // Within since: and until:.

  // Each call sees what has been committed by then. Names are improved from debug files that
  // were installed after the run. Throws EmptyResult rather than return no counts, or an error
  // with the status kExitDamaged if damage may be why.
  [[nodiscard]] Profile load(const Detail& detail) const {
    return load(detail, specification_.time);
  }
  // The same for another time, in place of since: and until:.
  [[nodiscard]] virtual Profile load(const Detail& detail, TimeRange time) const = 0;

 protected:
  explicit ProfileSource(Specification specification) : specification_(std::move(specification)) {}
  ProfileSource(ProfileSource&&) noexcept = default;

  Specification specification_;
};

}  // namespace oprof
