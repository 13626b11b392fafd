// The calls that have been inlined. Each instruction names the innermost one that it came through, so that the calls
// can be put back after fusion. An op_name cannot do that: two calls of one function carry the same text.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "hlofuse/hlo/attribute.h"
#include "hlofuse/hlo/ids.h"

namespace hlofuse {

using CallSiteId = Id<struct CallSiteTag>;

// Stands for no call, and contains all of them.
inline constexpr CallSiteId kOutsideCalls{0};

struct CallSite {
  CallSiteId parent;
  std::string_view name;  // Of the call instruction.
  std::string_view function;
  Attributes attributes;
  // The names of the values that went in and came out, which show whether the signature is still the same.
  std::span<const std::string_view> arguments;
  std::string_view result;
  CallSiteId end;  // Sites are numbered in pre-order, and this is the first that it does not contain.
};

class CallSiteTree {
 public:
  CallSiteTree() { sites_.Add({}); }

  // One more than the largest id.
  size_t size() const { return sites_.size(); }
  bool empty() const { return size() == 1; }
  const CallSite& operator[](CallSiteId id) const { return sites_[id]; }

  // The sites that are opened before this one is closed lie inside it.
  CallSiteId Open(const CallSite& site) { return sites_.Add(site); }
  void Close(CallSiteId id, std::string_view result) {
    sites_[id].result = result;
    sites_[id].end = CallSiteId(size());
  }

  // A site contains itself.
  bool Contains(CallSiteId outer, CallSiteId inner) const { return outer <= inner && inner < sites_[outer].end; }

  // The innermost site that contains both. Of two sites that contain a third, the inner has the larger id.
  CallSiteId Common(CallSiteId a, CallSiteId b) const {
    if (Contains(b, a)) return b;
    while (!Contains(a, b)) a = sites_[a].parent;
    return a;
  }

 private:
  IdVector<CallSiteId, CallSite> sites_;
};

}  // namespace hlofuse
