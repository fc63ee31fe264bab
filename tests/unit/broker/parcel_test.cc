// Which calls become parcels, and what those hold.
#include "broker/parcel.h"

#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "broker/call_table.h"

namespace tandem::broker {
namespace {

constexpr std::string_view kHello = "hello";

Input hello(bool faulted = false) {
  return {reinterpret_cast<const std::byte*>(kHello.data()), kHello.size(), 1, Part::Bytes,
          faulted};
}

std::optional<Parcel> wrapped(uint32_t number, const Arguments& compared, FdKind kind,
                              Route route = Route::Confirm, const Input& input = hello()) {
  RecordHeader enter;
  enter.route = route;
  enter.kinds = bit_of(kind);
  return wrap(find_row(number, compared), compared, {&input, 1}, enter);
}

TEST(Parcel, OfAWriteDependsOnTheKindOfDescriptor) {
  const auto action_on = [](FdKind kind) {
    return wrapped(SYS_write, {7, 0, kHello.size()}, kind).value_or(Parcel{}).label.action;
  };
  EXPECT_EQ(action_on(FdKind::Socket), Action::Send);
  EXPECT_EQ(action_on(FdKind::Pipe), Action::WriteStream);
  EXPECT_EQ(action_on(FdKind::File), Action::WriteFile);
  EXPECT_FALSE(wrapped(SYS_write, {7, 0, kHello.size()}, FdKind::Proc));
}

TEST(Parcel, HoldsItsLabelAndThenItsBytes) {
  const Parcel parcel =
      wrapped(SYS_write, {7, 0, kHello.size()}, FdKind::Socket, Route::Deferred).value_or(Parcel{});
  EXPECT_EQ(parcel.label.fd, 7);
  EXPECT_TRUE(parcel.label.is_promised());
  EXPECT_EQ(parcel.label.full_result(), kHello.size());
  std::string bytes(sizeof(Label) + kHello.size(), '?');
  parcel.write_to(reinterpret_cast<std::byte*>(bytes.data()));
  EXPECT_THAT(bytes, testing::EndsWith(kHello));
}

TEST(Parcel, IsNotMadeOfWhatOnlyTheKernelCanJudge) {
  const Arguments write{7, 0, kHello.size()};
  EXPECT_FALSE(wrapped(SYS_write, write, FdKind::Socket, Route::Confirm, hello(true)));
  EXPECT_FALSE(wrapped(SYS_write, {7, 0, kHello.size() + 1}, FdKind::Socket));
  EXPECT_FALSE(wrapped(SYS_pwrite64, {7, 0, kHello.size(), ~uint64_t{0}}, FdKind::File));
  EXPECT_TRUE(wrapped(SYS_sendto, {7, 0, kHello.size(), MSG_MORE, kNullPointer}, FdKind::Socket));
  EXPECT_FALSE(wrapped(SYS_sendto, {7, 0, kHello.size(), MSG_OOB, kNullPointer}, FdKind::Socket));
}

TEST(Parcel, PromisesNoResultThatIsUncertain) {
  EXPECT_FALSE(wrapped(SYS_write, {7, 0, kHello.size()}, FdKind::Pipe, Route::Deferred));
  EXPECT_FALSE(wrapped(SYS_pwrite64, {7, 0, kHello.size(), 0}, FdKind::File, Route::Deferred));
  EXPECT_FALSE(wrapped(SYS_write, {7, 0, kHello.size()}, FdKind::Socket, Route::Relaxed));
}

}  // namespace
}  // namespace tandem::broker
