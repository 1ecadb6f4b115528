//! Gangs, queues, preemption and volumes.

use serde_json::{Value, json};

use super::lab::{Lab, PODS, until};
use crate::objects::{Manifest, budget, late_volume, member, node, pod, provisioned, ready};

const CONFIG_MAP: &str = "/api/v1/namespaces/apportion/configmaps/apportion";

fn queues(list: &str) -> String {
    format!("partitions: [{{name: default, queues: [{list}]}}]")
}

fn pods(queue: &str, count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(move |it| pod(&format!("{queue}-{it}"), 1).label("queue", queue))
}

#[test]
#[ignore = "needs the servers"]
fn two_gangs_that_cannot_both_fit_run_one_after_the_other() {
    let lab = Lab::new(&[]);
    let _scheduler = lab.start(&[]);
    lab.create((0..6).map(|it| node(&format!("n{it}"), 4)));
    for index in 0..3 {
        lab.create(["a", "b"].map(|gang| member(gang, index, 4, 4)));
    }
    until(|| lab.list(PODS).iter().all(|it| it.why().contains("needs 4 pods")));
    lab.create(["a", "b"].map(|gang| member(gang, 3, 4, 4)));
    until(|| {
        lab.list(PODS).iter().all(|it| it.node().is_some() || it.why().contains("4 pods at once"))
    });

    let first = lab.bound();
    assert!(first.len() == 4 && first.iter().all(|it| it[..1] == first[0][..1]), "{first:?}");
    first.iter().for_each(|it| lab.remove(it));
    until(|| lab.bound().len() == 4);
}

#[test]
#[ignore = "needs the servers"]
fn pod_groups_count_from_when_their_definition_is_installed() {
    let lab = Lab::new(&[]);
    let _scheduler = lab.start(&[]);
    lab.create([node("n", 3)]);
    lab.create(pods("g", 4).map(|it| it.label("scheduling.x-k8s.io/pod-group", "g")));
    until(|| lab.pod("g-0").why().contains("Create a PodGroup"));
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    lab.create([json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "podgroups.scheduling.x-k8s.io", "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": "scheduling.x-k8s.io", "scope": "Namespaced", "names": {"kind": "PodGroup", "plural": "podgroups"},
            "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
        },
    })]);
    lab.wait_for("/apis/scheduling.x-k8s.io/v1alpha1/podgroups");
    lab.create([json!({
        "apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup",
        "metadata": {"name": "g", "namespace": "default"}, "spec": {"minMember": 4},
    })]);
    until(|| lab.pod("g-0").why().contains("4 pods at once"));
    let group = "/apis/scheduling.x-k8s.io/v1alpha1/namespaces/default/podgroups/g";
    lab.call("PATCH", group, Some(&json!({"spec": {"minMember": 3}})));
    until(|| lab.bound().len() == 3);
}

#[test]
#[ignore = "needs the servers"]
fn a_maximum_holds_through_a_bad_edit_and_follows_a_good_one() {
    let lab = Lab::new(&[]);
    let edit = |most: &str| {
        let text = queues(&format!("{{name: ml, resources: {{max: {{cpu: {most}}}}}}}"));
        lab.call("PATCH", CONFIG_MAP, Some(&json!({"data": {"queues.yaml": text}})));
    };
    let settles_at = |count| {
        until(|| lab.bound().len() >= count);
        until(|| {
            lab.list(PODS).iter().all(|it| it.node().is_some() || it.why().contains("maximum"))
        });
        assert_eq!(lab.bound().len(), count);
    };
    edit("3");
    let scheduler = lab.start(&["--queues-configmap=apportion"]);
    lab.create([node("n", 64)].into_iter().chain(pods("ml", 8)));
    settles_at(3);

    edit("plenty");
    until(|| scheduler.metric("queues_valid") == 0.0);
    lab.create([pod("late", 1).label("queue", "ml")]);
    settles_at(3);
    edit("5");
    settles_at(5);
}

#[test]
#[ignore = "needs the servers"]
fn a_guarantee_is_reclaimed_as_far_as_a_disruption_budget_allows() {
    let (lab, allow) =
        (Lab::new(&[]), "/apis/policy/v1/namespaces/default/poddisruptionbudgets/web/status");
    let file = lab.file("queues.yaml");
    std::fs::write(&file, queues("{name: owner}")).unwrap();
    let scheduler = lab.start(&["--queues", file.to_str().unwrap()]);
    lab.create([node("n", 4), budget()].into_iter().chain(pods("guest", 1)));
    lab.create(pods("web", 3).map(|it| it.label("app", "web")));
    until(|| lab.bound().len() == 4);
    (0..3).for_each(|it| _ = lab.call("PATCH", &format!("{PODS}/web-{it}/status"), Some(&ready())));
    let allow = |count: u32| {
        let status = json!({"observedGeneration": 1, "disruptionsAllowed": count, "currentHealthy": 3, "desiredHealthy": 3 - count});
        lab.call("PATCH", allow, Some(&json!({"status": status})));
    };
    allow(0);

    lab.create(pods("owner", 3));
    std::fs::write(&file, queues("{name: owner, resources: {guaranteed: {cpu: 4}}}")).unwrap();
    for (round, victim) in ["guest", "web"].into_iter().enumerate() {
        until(|| !lab.terminating().is_empty());
        until(|| {
            lab.list(PODS)
                .iter()
                .any(|it| it.node().is_none() && it["status"]["nominatedNodeName"] == "n")
        });
        let victims = lab.terminating();
        assert!(matches!(&victims[..], [only] if only.starts_with(victim)), "{victims:?}");
        lab.remove(&victims[0]);
        until(|| lab.bound().iter().filter(|it| it.starts_with("owner")).count() == round + 1);
        assert_eq!(lab.terminating(), [""; 0]);
        allow(1 - round as u32);
    }
    assert_eq!(scheduler.writes("evict", "done"), 2.0);
    until(|| {
        lab.list("/api/v1/events").iter().filter(|it| it["reason"] == "Preempted").count() == 2
    });
}

#[test]
#[ignore = "needs the servers"]
fn a_higher_class_preempts_and_the_server_has_the_last_word_on_a_budget() {
    let lab = Lab::new(&[]);
    let class = |name: &str, value: u32| json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value});
    let of_class = |name: &str| pod(name, 4).with(json!({"spec": {"priorityClassName": name}}));
    lab.create([node("a", 4), node("b", 4), class("middle", 5), class("high", 9), budget()]);
    let scheduler = lab.start(&[]);
    lab.create([pod("web", 4).on("a").label("app", "web"), of_class("middle").on("b")]);
    // Whether the budget covers a pod that is not ready is for the server to say.
    lab.call(
        "PATCH",
        &format!("{PODS}/web/status"),
        Some(&json!({"status": {"phase": "Running"}})),
    );
    lab.create([of_class("high")]);
    until(|| !lab.terminating().is_empty());
    assert_eq!(
        (lab.terminating(), scheduler.writes("evict", "refused")),
        (vec!["middle".into()], 1.0)
    );
    lab.remove("middle");
    until(|| lab.pod("high").node() == Some("b"));
}

#[test]
#[ignore = "needs the servers"]
fn a_claim_is_told_the_node_and_the_pod_follows_its_volume() {
    let (lab, claim) = (Lab::new(&[]), "/api/v1/namespaces/default/persistentvolumeclaims/data");
    let _scheduler = lab.start(&[]);
    lab.create([node("a", 4), node("b", 4)].into_iter().chain(late_volume(&["b"])));
    until(|| {
        lab.call("GET", claim, None)["metadata"]["annotations"]["volume.kubernetes.io/selected-node"]
            == "b"
    });
    assert_eq!(lab.pod("user").node(), None);
    let [volume, binding] = provisioned("b");
    lab.create([volume]);
    lab.call("PATCH", claim, Some(&binding));
    until(|| lab.pod("user").node() == Some("b"));
}
