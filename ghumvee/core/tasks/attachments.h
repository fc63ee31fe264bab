// What features keep about a task or a process. It ends with that, and the core cannot name it.
#pragma once

#include <map>
#include <memory>
#include <typeindex>

namespace tandem::tasks {

class Attachments {
 public:
  // There is one of each type, which is made when it is first asked for.
  template <typename State>
  State& of() {
    std::shared_ptr<void>& state = states_[typeid(State)];
    if (!state) state = std::make_shared<State>();
    return *static_cast<State*>(state.get());
  }

 private:
  std::map<std::type_index, std::shared_ptr<void>> states_;
};

}  // namespace tandem::tasks
