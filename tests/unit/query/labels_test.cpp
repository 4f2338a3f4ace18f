#include "libop/model/cgroup_labels.h"
#include "tests/support/catch.h"
#include "tests/support/temp_dir.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

TEST_CASE("a cgroup's path gives its container and its pod") {
  const std::string id(64, 'c');
  const Label container(kContainerKey, id);
  const Label pod(kPodKey, "0a1b2c3d-0000-4000-8000-123456789abc");
  CHECK(cgroup_labels("/system.slice/docker-" + id + ".scope") == Labels{container});
  CHECK(cgroup_labels("/docker/" + id + "/init") == Labels{container});
  CHECK(cgroup_labels("/kubepods/burstable/pod" + pod.text + "/" + id) == Labels{container, pod});
  const std::string slice =
      "/kubepods.slice/kubepods-burstable-pod0a1b2c3d_0000_4000_8000_123456789abc.slice/";
  CHECK(cgroup_labels(slice + "cri-containerd-" + id + ".scope") == Labels{container, pod});
  CHECK(cgroup_labels(slice + "crio-conmon-" + id + ".scope") == Labels{pod});
  CHECK(cgroup_labels("/system.slice/podman.service").empty());
}

TEST_CASE("label: chooses by the labels of counts and of cgroups") {
  const TempDir here;
  {
    SessionBuilder session(here.path());
    const auto add = [&](const Hits& hits, const Labels& labels) {
      session.add(hits);
      session.slice.counts.back().label = session.names.label(labels);
    };
    add({.samples = 1, .pid = 1}, {{"fd", "1"}, {kObjectKey, "/tmp/a=b"}});
    add({.samples = 2, .pid = 2}, {{"fd", "2"}});
    add({.samples = 4, .pid = 3, .cgroup = "/docker/" + std::string(64, 'a')}, {{"fd", "[other]"}});
    add({.samples = 8, .pid = 4}, {});
    session.commit(0, kSecond);
  }
  CHECK(samples_in(here.path(), "label:fd=1") == 1);
  CHECK(samples_in(here.path(), "label:fd=1,2") == 3);
  CHECK(samples_in(here.path(), "label:fd=1 label:fd=2") == 3);
  CHECK(samples_in(here.path(), "label:fd=*") == 7);
  CHECK(samples_in(here.path(), "label:fd=") == 8);
  CHECK(samples_in(here.path(), "label:fd=[other]") == 4);
  CHECK(samples_in(here.path(), "label:fd=1,2,object=/tmp/a=b") == 1);
  CHECK(samples_in(here.path(), "label:container=aaaaaaaaaaaa") == 4);
  CHECK(samples_in(here.path(), "label:role=web") == 0);
  CHECK_THROWS_WITH(parse_specification({"label:web"}), Catch::Contains("is not KEY=VALUE"));
}

}  // namespace
}  // namespace oprof::test
