// Notes to bytes and back: fields in order, numbers as they lie in memory, and each list or string
// after its 32-bit length.
#pragma once

#include <cstring>
#include <tuple>
#include <type_traits>

#include "ghumvee/formats/recording/format.h"
#include "ghumvee/platform/base/error.h"

namespace tandem::recording {

template <typename T>
concept HasFields = requires(T value) {
  value.fields();
};

template <typename T>
void pack(Bytes& bytes, T& value) {
  if constexpr (HasFields<T>) {
    std::apply([&](auto&... field) { (pack(bytes, field), ...); }, value.fields());
  } else if constexpr (std::has_unique_object_representations_v<T>) {
    bytes.resize(bytes.size() + sizeof value);
    std::memcpy(&bytes[bytes.size() - sizeof value], &value, sizeof value);
  } else {
    auto count = static_cast<uint32_t>(value.size());
    pack(bytes, count);
    if constexpr (sizeof(typename T::value_type) == 1) {
      bytes.insert(bytes.end(), value.begin(), value.end());
    } else {
      for (auto& element : value) pack(bytes, element);
    }
  }
}

// Takes bytes off the front. Throws Error if there are too few.
inline ByteView take(ByteView& bytes, uint64_t size) {
  if (size > bytes.size()) throw Error("the recording is damaged: a record is cut short");
  const ByteView front = bytes.first(size);
  bytes = bytes.subspan(size);
  return front;
}

template <typename T>
void unpack(ByteView& bytes, T& value) {
  if constexpr (HasFields<T>) {
    std::apply([&](auto&... field) { (unpack(bytes, field), ...); }, value.fields());
  } else if constexpr (std::has_unique_object_representations_v<T>) {
    std::memcpy(static_cast<void*>(&value), take(bytes, sizeof value).data(), sizeof value);
  } else {
    uint32_t count = 0;
    unpack(bytes, count);
    if constexpr (sizeof(typename T::value_type) == 1) {
      const ByteView content = take(bytes, count);
      value.assign(content.begin(), content.end());
    } else {
      constexpr uint32_t kMostElements = 1 << 20;
      if (count > kMostElements) throw Error("the recording is damaged: a list is too long");
      for (; count > 0; --count) unpack(bytes, value.emplace_back());
    }
  }
}

template <typename Note>
Bytes packed(Note note) {
  Bytes bytes;
  pack(bytes, note);
  return bytes;
}

template <typename T>
T unpacked(ByteView bytes) {
  T value{};
  unpack(bytes, value);
  return value;
}

}  // namespace tandem::recording
