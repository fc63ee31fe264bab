// Shared mappings of files. The program's own memory has a copy in every replica, and its file gets
// only what they agree on. A file that --shared-files names is mapped by the leader, and the
// followers' copies are compared with it.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <deque>
#include <set>

#include "ghumvee/core/lockstep/divergence.h"
#include "ghumvee/core/lockstep/file_parts.h"
#include "ghumvee/features/sharing/attach.h"
#include "ghumvee/features/sharing/sharing.h"
#include "ghumvee/platform/base/mapping.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::sharing {
namespace {

using broker::Act;
using broker::Capture;
using broker::Class;
using broker::Role;
using lockstep::AgreedCall;
using lockstep::Outcome;
using tasks::Task;

// The latest files that were empty when the program opened them, so that nothing in them is an
// outsider's.
class NewFiles {
 public:
  void add(FileIdentity file) {
    if (!files_.insert(file).second) return;
    by_age_.push_back(file);
    if (by_age_.size() <= kMost) return;
    files_.erase(by_age_.front());
    by_age_.pop_front();
  }
  [[nodiscard]] bool contain(FileIdentity file) const { return files_.contains(file); }

 private:
  static constexpr size_t kMost = 4096;

  std::set<FileIdentity> files_;
  std::deque<FileIdentity> by_age_;
};

// The errno with which the kernel would refuse this mapping of the program's descriptor, or 0.
int try_mapping(const lockstep::MapRequest& request, int file) {
  void* mapping = mmap(nullptr, request.span.size, static_cast<int>(request.protection),
                       static_cast<int>(request.flags & (MAP_TYPE | MAP_SYNC | MAP_HUGETLB)), file,
                       static_cast<off_t>(request.offset));
  if (mapping == MAP_FAILED) return errno;
  munmap(mapping, request.span.size);
  return 0;
}

bool may_write(int file) {
  const int seals = std::max(fcntl(file, F_GET_SEALS), 0);
  return (fcntl(file, F_GETFL) & O_ACCMODE) == O_RDWR &&
         (seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)) == 0;
}

// The link in procfs has the mode in which the file was opened, and costs less than a copy.
bool is_read_only(const Task& task, uint64_t fd) {
  struct stat link {};
  return lstat(task.leader().tracee.descriptor_path(fd).c_str(), &link) == 0 &&
         (link.st_mode & S_IWUSR) == 0;
}

class SharedFiles final : public tasks::Feature {
 public:
  explicit SharedFiles(tasks::World& world) : world_(world) {}

  void on_start(Task& task, broker::TaskState& /*state*/) override {
    if (task.process.tasks.size() > 1) return;
    for (const auto& [file, shared] : files_) watch(*task.process.domain, file);
  }

  loop::Co<Outcome> before_call(Task& task, const Capture& call) override {
    if (task.process.space->has_own_layouts()) co_return std::nullopt;
    if (call.row->act == Act::Map && call.row->has(Role::Source))
      co_return co_await map(task, call);
    if (!files_.empty()) settle_before(task, call);
    co_return std::nullopt;
  }

  void after_call(Task& task, const Capture& call, int64_t result) override {
    if (result < 0) return;
    const Act act = call.row->act;
    if (call.row->call_class == Class::Filesystem &&
        (act == Act::OpenFile || act == Act::MakeMemoryFile))
      return note_opened(task, result);
    if (files_.empty()) return;
    if (act == Act::TruncatePath) {
      for (const auto& [file, shared] : files_) shared.copies->take_from_file({});
    } else if (const Shared* shared = find(lockstep::target_of(task, call))) {
      const UniqueFd file =
          lockstep::copy_leader_fd(world_, task, call.row->word(Role::Target, call.compared));
      shared->copies->take_from_file(lockstep::changed_span(call, file.get(), result));
    }
  }

  // Copies that differ hold addresses, which the program may map again while the file has a name.
  void look() override {
    std::erase_if(files_, [](const auto& entry) {
      const Shared& shared = entry.second;
      if (!shared.attachment.expired()) return false;
      const std::optional<struct stat> status = status_at(link_to(shared.copies->file()));
      return *shared.is_all_in_file || !status || status->st_nlink == 0;
    });
  }

 private:
  struct Shared {
    std::shared_ptr<Copies> copies;
    bool is_own_memory = false;
    std::weak_ptr<Attachment> attachment{};
    std::shared_ptr<bool> is_all_in_file = std::make_shared<bool>(true);
  };

  static void watch(tasks::Domain& domain, FileIdentity file) {
    domain.state().copied_files.add(broker::file_hash(file.second));
  }

  Shared* find(const std::optional<struct stat>& status) {
    const auto found = status ? files_.find(identity_of(*status)) : files_.end();
    return found == files_.end() ? nullptr : &found->second;
  }

  void note_opened(Task& task, uint64_t fd) {
    const std::optional<struct stat> status = lockstep::status_of(task, fd);
    if (!status || !S_ISREG(status->st_mode) || status->st_size != 0) return;
    if (const Shared* truncated = find(status)) truncated->copies->take_from_file({});
    new_files_.add(identity_of(*status));
  }

  // Null unless the file is one that the replicas may have copies of.
  Shared* add(int file, const struct stat& status) {
    const std::string path = read_link(link_to(file));
    const bool is_named = world_.options.shared_files.match(path) && status.st_nlink != 0;
    const bool is_own_memory = !is_named && new_files_.contain(identity_of(status)) &&
                               (status.st_nlink == 0 || path.starts_with("/dev/shm/"));
    if (!may_write(file) || (!is_named && !is_own_memory)) return nullptr;
    // A copy of the program's descriptor would share its offset and keep its locks.
    UniqueFd reopened = try_to_open(link_to(file), O_RDWR);
    if (!reopened) return nullptr;
    auto copies = std::make_shared<Copies>(
        std::move(reopened), is_own_memory ? world_.live_replicas() : world_.followers());
    for (const auto& [pid, process] : world_.processes) {
      if (process.domain) watch(*process.domain, identity_of(status));
    }
    if (is_named) warn_of(path);
    return &(files_[identity_of(status)] = {std::move(copies), is_own_memory});
  }

  std::shared_ptr<Attachment> attachment_of(Shared& shared, bool is_writable) {
    if (std::shared_ptr<Attachment> attachment = shared.attachment.lock()) return attachment;
    // The kernel refuses to seal a file against writes while it has such a mapping.
    auto page = is_writable ? std::make_shared<Mapping>(1, shared.copies->file()) : nullptr;
    auto attachment = std::make_shared<Attachment>(shared.copies, [&world = world_, shared, page] {
      if (shared.is_own_memory)
        *shared.is_all_in_file = shared.copies->publish(kWhole, world.live_replicas());
    });
    shared.attachment = attachment;
    return attachment;
  }

  loop::Co<Outcome> map(Task& task, const Capture& capture) {
    const bool is_private = (capture.compared[3] & MAP_TYPE) == MAP_PRIVATE;
    const uint64_t fd = capture.row->word(Role::Source, capture.compared);
    if (files_.empty() && (is_private || is_read_only(task, fd))) co_return std::nullopt;
    look();
    const UniqueFd file = lockstep::copy_leader_fd(world_, task, fd);
    struct stat status {};
    if (fstat(file.get(), &status) != 0) co_return std::nullopt;
    Shared* shared = find(status);
    if (is_private && shared != nullptr) settle(task, *shared, kWhole);
    const bool may_be_copied =
        !is_private && (shared != nullptr || (S_ISREG(status.st_mode) &&
                                              (fcntl(file.get(), F_GETFL) & O_ACCMODE) == O_RDWR));
    if (!may_be_copied) co_return std::nullopt;
    AgreedCall call(world_, task);
    const lockstep::MapRequest request = lockstep::map_request_of(call);
    if (const int error = try_mapping(request, file.get())) co_return -error;
    if (shared == nullptr) shared = add(file.get(), status);
    if (shared == nullptr) co_return std::nullopt;
    const bool is_writable = may_write(file.get());
    co_return co_await attach(call, attachment_of(*shared, is_writable), request, is_writable);
  }

  // A call may read the file, make it last, or end a mapping of it.
  void settle_before(Task& task, const Capture& call) {
    const broker::Row& row = *call.row;
    if (row.act == Act::Unmap || row.act == Act::SyncMemory) {
      settle_mapped(task, lockstep::pages(call.compared[0], call.compared[1]), row);
    } else if (row.act == Act::ExitProcess || row.act == Act::Exec) {
      settle_mapped(task, {0, UINT64_MAX}, row);
    } else if (row.has(Role::Source)) {
      settle_descriptor(task, row.word(Role::Source, call.compared), kWhole);
    } else if (row.call_class == Class::Sync && row.args[0].kind == broker::Kind::Fd) {
      settle_descriptor(task, call.compared[0], kWhole);
    } else if (row.call_class == Class::Read && call.outputs.size() != 0 &&
               find(lockstep::status_of(task, call.compared[0])) != nullptr) {
      const UniqueFd file = lockstep::copy_leader_fd(world_, task, call.compared[0]);
      const uint64_t start = lockstep::moved_span(call, file.get(), Role::Offset, 0).start;
      settle_descriptor(task, call.compared[0], {start, call.outputs[0].capacity});
    }
  }

  void settle_descriptor(Task& task, uint64_t fd, Span part) {
    if (const Shared* shared = find(lockstep::status_of(task, fd))) settle(task, *shared, part);
  }

  void settle_mapped(Task& task, Span span, const broker::Row& row) {
    for (const space::Region& region : task.process.space->layout.regions.within(span)) {
      if (!region.held) continue;
      const int file = static_cast<const Attachment*>(region.held.get())->copies->file();
      const Shared* shared = find(status_at(link_to(file)));
      // The last unmapping publishes the program's own memory.
      if (shared != nullptr && (!shared->is_own_memory || row.act == Act::SyncMemory))
        settle(task, *shared, {region.file_offset, region.span.size});
    }
  }

  void settle(Task& task, const Shared& shared, Span part) {
    if (shared.is_own_memory) {
      shared.copies->publish(part, world_.live_replicas());
      return;
    }
    // Only the holder of their turn finds the replicas of those who map it all at one place.
    const std::shared_ptr<Attachment> attachment = shared.attachment.lock();
    if (!attachment || holders_of(world_, attachment.get()).domain != task.process.domain) return;
    const std::string path = read_link(link_to(shared.copies->file()));
    const std::optional<Copies::Difference> difference = shared.copies->compare(
        part, world_.followers(), [&](uint32_t replica, uint64_t in_file, uint64_t in_copy) {
          return lets_address_stay(path, world_.leader().window.to_portable(in_file),
                                   world_.replicas.at(replica).window.to_portable(in_copy));
        });
    if (!difference) return;
    lockstep::fail(world_, task, *task.twin_of(world_.replicas.at(difference->replica)),
                   report::Reason::SharedFile,
                   fmt::format("has other bytes than {} at offset {}", path, difference->offset));
  }

  // Names that never repeat must not use up the run's warnings.
  void warn_of(const std::string& path) {
    constexpr size_t kMostNamed = 32;
    if (warned_of_.size() < kMostNamed) warned_of_.insert(path);
    world_.reporter.warning(
        "shared-file",
        fmt::format(
            "under --shared-files, what the leader stores in {} is there before it is compared",
            warned_of_.contains(path) ? path : "a mapped file"));
  }

  // No mask can go there, since the leader would then read it back.
  bool lets_address_stay(const std::string& path, uint64_t leaders, uint64_t followers) {
    if (leaders != followers || !world_.options.masking.logs.match(path)) return false;
    world_.reporter.warning("address-in-shared-file",
                            "a mapped file that --logs names holds an address of the leader's");
    return true;
  }

  tasks::World& world_;
  NewFiles new_files_;
  std::set<std::string> warned_of_;
  std::map<FileIdentity, Shared> files_;
};

}  // namespace

std::unique_ptr<tasks::Feature> shared_files(tasks::World& world) {
  return std::make_unique<SharedFiles>(world);
}

}  // namespace tandem::sharing
