#include "ghumvee/core/space/loader.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <bit>

#include "broker/results.h"
#include "ghumvee/core/space/code_memory.h"
#include "ghumvee/core/space/initial_stack.h"
#include "ghumvee/core/space/kernel_image.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/image/vdso.h"

namespace tandem::space {
namespace {

using broker::align_up;
using broker::kPageBytes;

constexpr uint64_t kFreshMemory = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
constexpr uint64_t kMove = MREMAP_MAYMOVE | MREMAP_FIXED;

class Loader {
 public:
  Loader(const Crew& crew, std::vector<KernelImage> images, image::CodeFiles& code_files,
         std::shared_ptr<AddressSpace> space = std::make_shared<AddressSpace>())
      : crew_(crew),
        leader_(*crew.front()),
        images_(std::move(images)),
        original_(images_.front()),
        stack_(leader_, original_.stack.span.end()),
        code_files_(code_files),
        space_(std::move(space)) {}

  LoadedProgram load(const LoadSettings& settings) {
    space_->hidden.install(crew_, with_vdso(settings.shared), settings.wants_key);
    space_->guards_key = settings.guards_key && space_->hidden.has_key();
    space_->layout.use_extra_room(crew_.front()->replica.window.extra_bytes());
    space_->layout.is_shuffled = settings.shuffles;
    space_->layout.is_kernels = settings.leaves_to_kernel;
    if (settings.has_common_data) space_->layout.make_data_common();
    space_->layout.keep_free(settings.kept_free);
    space_->consults = settings.shared.unlikeness.consults;
    return settings.shared.unlikeness.has_own_layouts ? place_apart() : place();
  }

 private:
  struct Move {
    Span from;  // In the leader.
    uint64_t to;
  };

  LoadedProgram place() {
    const uint64_t entry = leader_.tracee.registers().rip;
    for (const Object& file : original_.files) move_file(file);
    replace_vdso();
    for (const Object& file : original_.files) rewrite_file(file);
    space_->layout.is_kernels ? keep_stack() : replace_stack();
    program_.space = space_;
    program_.entry = relocate(entry);
    program_.stack_pointer = relocate(stack_.span().start);
    program_.has_writable_code = program_.has_writable_code || original_.stack.is_executable;
    return program_;
  }

  // Each replica keeps the files and the stack that its own exec has given it.
  LoadedProgram place_apart() {
    using Seed = std::array<std::byte, 16>;
    const auto seed = leader_.tracee.memory().load<Seed>(stack_.auxiliary(AT_RANDOM));
    space_->own = std::vector(broker::kMaxReplicas, *space_);
    program_.own.resize(broker::kMaxReplicas);
    for (Twin* twin : crew_) {
      const KernelImage& image = image_of(*twin);
      tracee::RemoteMemory memory = twin->tracee.memory();
      memory.store(InitialStack(*twin, image.stack.span.end()).auxiliary(AT_RANDOM), seed);
      const Crew alone{twin};
      AddressSpace& space = space_->of(*twin);
      LoadedProgram& own = program_.own.at(twin->replica.index) =
          Loader(alone, {image}, code_files_, {space_, &space}).place();
      if (own.objects.size() > 1) space.loader = own.objects.back().second;
      memory.store(space_->hidden.base(*twin) + offsetof(broker::ProcessState, unlikeness.loader),
                   Span{twin->local(space.loader.start), space.loader.size});
    }
    program_.space = space_;
    return program_;
  }

  // From an address in the leader's original layout to the portable one that it has moved to.
  [[nodiscard]] uint64_t relocate(uint64_t address) const {
    for (const Move& move : moves_) {
      if (move.from.contains(address)) return address - move.from.start + move.to;
    }
    return address;
  }

  [[nodiscard]] uint64_t relocate_in(const Twin& twin, uint64_t address) const {
    return twin.local(relocate(address));
  }

  [[nodiscard]] const KernelImage& image_of(const Twin& twin) const {
    return images_.at(std::ranges::find(crew_, &twin) - crew_.begin());
  }

  [[nodiscard]] uint64_t start_in(const Twin& twin, const Object& file) const {
    for (const Object& own : image_of(twin).files) {
      if (own.parts[0].inode == file.parts[0].inode) return own.span().start;
    }
    throw Error("the program or its loader was replaced while the replicas were starting");
  }

  // The other file is the program's loader.
  [[nodiscard]] bool is_program(const Object& file) const {
    return file.span().contains(stack_.auxiliary(AT_ENTRY));
  }

  [[nodiscard]] uint64_t protection_of(const Object& file, const tracee::MapsLine& code) const {
    const auto is_writable_code = [&](const Elf64_Phdr& segment) {
      return segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0 &&
             (segment.p_flags & PF_X) != 0 &&
             Span{segment.p_offset, segment.p_filesz}.overlaps({code.file_offset, code.span.size});
    };
    const bool is_writable =
        std::ranges::any_of(segments_of(relocate_in(leader_, file.span().start)), is_writable_code);
    return PROT_READ | PROT_EXEC | (is_writable ? PROT_WRITE : 0);
  }

  // The program headers of the file that the leader has mapped at `start`.
  [[nodiscard]] std::vector<Elf64_Phdr> segments_of(uint64_t start) const {
    const auto header = leader_.tracee.memory().load<Elf64_Ehdr>(start);
    std::vector<Elf64_Phdr> segments(header.e_phnum);
    leader_.tracee.memory().read(start + header.e_phoff, segments.data(),
                                 segments.size() * sizeof(Elf64_Phdr));
    return segments;
  }

  // What the file's segments ask for, which may be more than a page.
  [[nodiscard]] uint64_t alignment_of(const Object& file) const {
    constexpr uint64_t kLargest = 2 * broker::kMiB;
    uint64_t alignment = kPageBytes;
    for (const Elf64_Phdr& segment : segments_of(file.span().start)) {
      if (segment.p_type == PT_LOAD) alignment = std::max(alignment, segment.p_align);
    }
    return std::bit_floor(std::min(alignment, kLargest));
  }

  uint64_t choose_place(const Object& file, uint64_t alignment) {
    const Layout& layout = space_->layout;
    if (layout.is_shuffled) {
      const auto slot = layout.place_shuffled(file.span().size);
      if (slot && alignment == kPageBytes) return *slot;
      program_.unshuffled.push_back(file.parts[0].name);
    }
    return is_program(file) ? align_up(layout.executable_start, alignment)
                            : layout.place(file.span().size, alignment).value();
  }

  void move_file(const Object& file) {
    Layout& layout = space_->layout;
    const Span from = file.span();
    const auto header = leader_.tracee.memory().load<Elf64_Ehdr>(from.start);
    const bool is_fixed = header.e_type != ET_DYN;
    const bool stays = is_fixed || layout.is_kernels;
    const uint64_t to = stays ? from.start : choose_place(file, alignment_of(file));
    moves_.push_back({from, to});
    layout.regions.add({.span = {to, from.size}, .is_file = true});
    if (is_program(file)) {
      layout.start_heap_after(to + from.size);
    }
    program_.has_fixed_code = program_.has_fixed_code || is_fixed;
    if (stays) return;
    for (const tracee::MapsLine& part : file.parts) {
      const uint64_t offset = part.span.start - from.start;
      call_in_all(crew_, SYS_mremap, "move the program", [&](Twin& twin) {
        return Arguments{start_in(twin, file) + offset, part.span.size, part.span.size, kMove,
                         twin.local(to + offset)};
      });
    }
  }

  void rewrite_file(const Object& file) {
    // The name in the map is as ghumvee sees it, also after a chroot.
    const std::string path =
        is_program(file) ? leader_.tracee.proc_path("exe") : file.parts[0].name;
    const auto code = code_files_.analyse(try_to_open(path, O_RDONLY).get());
    if (!code) {
      if (leader_.tracee.is_gone()) return;
      throw Error("cannot read the program or its loader as an x86-64 ELF file", kCannotExecute);
    }
    program_.objects.emplace(is_program(file) ? program_.objects.begin() : program_.objects.end(),
                             path, Span{relocate(file.span().start), file.span().size});
    for (const tracee::MapsLine& part : file.parts) {
      if (!part.is_executable || part.inode == 0) continue;
      const Region region{.span = {relocate(part.span.start), part.span.size},
                          .code = code,
                          .file_offset = part.file_offset,
                          .is_file = true,
                          .may_execute = true};
      const uint64_t protection = protection_of(file, part);
      program_.has_writable_code = program_.has_writable_code || (protection & PROT_WRITE) != 0;
      program_.gadgets[part.name] += admit_mapped_code(crew_, *space_, region, protection);
    }
  }

  [[nodiscard]] broker::ProcessState with_vdso(broker::ProcessState state) const {
    if (original_.vdso_code == 0) return state;
    const uint64_t code = original_.vdso_code - original_.vdso.span().start;
    state.clock_gettime = code + image::vdso().functions.at(SYS_clock_gettime);
    state.gettimeofday = code + image::vdso().functions.at(SYS_gettimeofday);
    state.time = code + image::vdso().functions.at(SYS_time);
    return state;
  }

  // The kernel's vDSO is left to IP-MON, and the program gets one that goes through the gate.
  void replace_vdso() {
    if (original_.vdso_code == 0) return;
    for (const tracee::MapsLine& part : original_.vdso.parts) {
      const uint64_t offset = part.span.start - original_.vdso.span().start;
      for (Twin* twin : crew_) {
        twin->tracee.start_call(
            SYS_mremap, {image_of(*twin).vdso.span().start + offset, part.span.size, part.span.size,
                         kMove, space_->hidden.base(*twin) + broker::hidden::kVdso + offset});
      }
      for (Twin* twin : crew_) {
        if (broker::is_error(twin->tracee.finish_call())) use_vdso_in_place(*twin);
      }
    }
    const image::Bytes& stand_in = image::vdso().stand_in;
    const Layout& layout = space_->layout;
    const uint64_t to = layout.is_shuffled ? layout.place_shuffled(stand_in.size()).value()
                                           : layout.place(stand_in.size()).value();
    space_->vdso = to;
    program_.vdso = {to, stand_in.size()};
    map(program_.vdso, PROT_READ | PROT_EXEC, 0);
    for (Twin* twin : crew_) CodeMemory(*twin).write(twin->local(to), stand_in);
    moves_.push_back({{original_.vdso_code, 1}, to});
  }

  // Some kernels seal the vDSO, so that it cannot be moved.
  void use_vdso_in_place(Twin& twin) {
    const uint64_t code = image_of(twin).vdso_code;
    const auto& offsets = image::vdso().functions;
    const std::array functions{code + offsets.at(SYS_clock_gettime),
                               code + offsets.at(SYS_gettimeofday), code + offsets.at(SYS_time)};
    twin.tracee.memory().store(
        space_->hidden.base(twin) + offsetof(broker::ProcessState, clock_gettime), functions);
  }

  void write_stack(Twin& twin) {
    const auto local = [&](uint64_t address) { return relocate_in(twin, address); };
    twin.tracee.memory().write(local(stack_.span().start), stack_.relocated(local).data(),
                               stack_.span().size);
  }

  // The stack stays where it is, but must name the new vDSO.
  void keep_stack() {
    write_stack(leader_);
    space_->layout.regions.add({original_.stack.span});
  }

  void replace_stack() {
    const Span from = original_.stack.span;
    const Span to{space_->layout.stack_top - from.size, from.size};
    moves_.push_back({from, to.start});
    map(to, PROT_READ | PROT_WRITE | (original_.stack.is_executable ? PROT_EXEC : 0),
        MAP_GROWSDOWN);
    for (Twin* twin : crew_) {
      write_stack(*twin);
      twin->tracee.memory().store(space_->hidden.mailbox(*twin), description_for(*twin));
      twin->tracee.start_call(SYS_prctl, {PR_SET_MM, PR_SET_MM_MAP, space_->hidden.mailbox(*twin),
                                          sizeof(prctl_mm_map)});
    }
    // If the kernel cannot be told, the old stack stays so that `ps` still finds the arguments.
    Crew told;
    std::ranges::copy_if(crew_, std::back_inserter(told),
                         [](Twin* twin) { return twin->tracee.finish_call() == 0; });
    call_in_all(told, SYS_munmap, "remove the old stack", [this](Twin& twin) {
      return Arguments{image_of(twin).stack.span.start, image_of(twin).stack.span.size};
    });
  }

  [[nodiscard]] prctl_mm_map description_for(const Twin& twin) const {
    const auto local = [&](uint64_t address) { return relocate_in(twin, address); };
    const Span executable = std::ranges::find_if(original_.files, [this](const Object& file) {
                              return is_program(file);
                            })->span();
    return stack_.description({local(executable.start), executable.size},
                              twin.local(space_->layout.heap_start), local);
  }

  void map(Span span, uint64_t protection, uint64_t flags) {
    call_in_all(crew_, SYS_mmap, "lay out the program", [&](Twin& twin) {
      return Arguments{twin.local(span.start), span.size, protection, kFreshMemory | flags};
    });
    space_->layout.regions.add({.span = span, .may_execute = (protection & PROT_EXEC) != 0});
  }

  const Crew& crew_;
  Twin& leader_;
  std::vector<KernelImage> images_;
  const KernelImage& original_;
  InitialStack stack_;
  image::CodeFiles& code_files_;
  std::shared_ptr<AddressSpace> space_;
  std::vector<Move> moves_;
  LoadedProgram program_;
};

}  // namespace

LoadedProgram load_program(const Crew& crew, const LoadSettings& settings,
                           image::CodeFiles& code_files) {
  const auto has_died = [&crew] {
    return std::ranges::any_of(crew, [](Twin* twin) { return twin->tracee.is_gone(); });
  };
  constexpr uint64_t kCodeSegment64 = 0x33;
  std::vector<KernelImage> images;
  for (Twin* twin : crew) images.emplace_back(*twin);
  const bool is_64_bit = std::ranges::all_of(
      crew, [](Twin* twin) { return twin->tracee.registers().cs == kCodeSegment64; });
  if (has_died()) return {};
  if (!is_64_bit) throw Error("only x86-64 programs can run under tandem", kCannotExecute);
  if (std::ranges::any_of(images, [](const KernelImage& image) { return image.files.empty(); })) {
    throw Error("cannot inspect the program: it must be readable as well as executable",
                kCannotExecute);
  }
  try {
    return Loader(crew, std::move(images), code_files).load(settings);
  } catch (const std::exception&) {
    if (has_died()) return {};
    throw;
  }
}

}  // namespace tandem::space
