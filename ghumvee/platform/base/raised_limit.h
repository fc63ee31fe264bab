#pragma once

#include <sys/resource.h>

namespace tandem {

// Raises one of ghumvee's limits as far as it may. A set of replicas that is started later must
// inherit the limit that tandem was given, so this puts it back.
class RaisedLimit {
 public:
  explicit RaisedLimit(__rlimit_resource resource) : resource_(resource) {
    getrlimit(resource, &former_);
    if (former_.rlim_cur != RLIM_INFINITY && !try_for(RLIM_INFINITY)) try_for(former_.rlim_max);
  }
  ~RaisedLimit() {
    if (former_.rlim_cur != RLIM_INFINITY) setrlimit(resource_, &former_);
  }
  RaisedLimit(const RaisedLimit&) = delete;
  RaisedLimit& operator=(const RaisedLimit&) = delete;

  [[nodiscard]] rlim_t value() const { return value_; }

 private:
  bool try_for(rlim_t value) {
    const rlimit raised{value_ = value, value};
    return setrlimit(resource_, &raised) == 0;
  }

  __rlimit_resource resource_;
  rlimit former_{};
  rlim_t value_ = RLIM_INFINITY;
};

}  // namespace tandem
