#pragma once

#include <sys/resource.h>

namespace tandem {

// Lets ghumvee hold as many descriptors as the hard limit allows. A set of replicas that is started
// later must inherit the limit that tandem was given, so this puts it back.
class RaisedDescriptorLimit {
 public:
  RaisedDescriptorLimit() {
    getrlimit(RLIMIT_NOFILE, &former_);
    const rlimit raised{former_.rlim_max, former_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &raised);
  }
  ~RaisedDescriptorLimit() { setrlimit(RLIMIT_NOFILE, &former_); }
  RaisedDescriptorLimit(const RaisedDescriptorLimit&) = delete;
  RaisedDescriptorLimit& operator=(const RaisedDescriptorLimit&) = delete;

 private:
  rlimit former_{};
};

}  // namespace tandem
