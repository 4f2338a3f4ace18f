#include "libop/base/user_access.h"

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

constexpr uid_t kNobodysUid = 65534;

void check_against_kernel(const std::string& path) {
  CHECK(static_cast<bool>(open_regular_file_as(path, kNobodysUid)) ==
        (run(as_nobody("cat " + path)).status == 0));
}

TEST_CASE("what another user could read is what the kernel lets them read") {
  SKIP_UNLESS(::geteuid() == 0, "it needs root");
  const TempDir dir;
  dir.write("d/file", "text");
  const std::string setup =
      GENERATE("true", "chmod 600 d/file", "chmod 700 d", "chmod 711 d",
               "chown nobody d/file; chmod 600 d/file", "chown nobody d/file; chmod 700 d",
               "chgrp 65534 d/file; chmod 640 d/file", "chgrp 65534 d/file; chmod 604 d/file");
  INFO(setup);
  output_of("ln -s d/file link; chmod 755 d; chmod 644 d/file; " + setup, dir.path());
  check_against_kernel(dir / "d/file");
  check_against_kernel(dir / "link");
}

TEST_CASE("an ACL can let a user in, or keep one out") {
  SKIP_UNLESS(::geteuid() == 0, "it needs root");
  const TempDir dir;
  const std::string path = dir.write("file", "text");
  const auto entry = [](int tag, int rights, uid_t id = 0) {
    return posix_acl_xattr_entry{htole16(tag), htole16(rights), htole32(id)};
  };
  for (const int rights : {0, ACL_READ}) {
    const struct {
      posix_acl_xattr_header header;
      posix_acl_xattr_entry entries[5];
    } acl{
        {htole32(POSIX_ACL_XATTR_VERSION)},
        {entry(ACL_USER_OBJ, ACL_READ), entry(ACL_USER, rights, kNobodysUid),
         entry(ACL_GROUP_OBJ, 0), entry(ACL_MASK, ACL_READ), entry(ACL_OTHER, ACL_READ - rights)}};
    SKIP_UNLESS(::setxattr(path.c_str(), "system.posix_acl_access", &acl, sizeof acl, 0) == 0,
                "the file system has no ACLs");
    check_against_kernel(path);
  }
}

}  // namespace
}  // namespace oprof::test
