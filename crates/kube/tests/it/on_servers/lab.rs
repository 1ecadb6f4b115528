//! A control plane for one test, and replicas of the scheduler.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::PROGRAM;
use crate::objects::Manifest;

pub(crate) const PODS: &str = "/api/v1/namespaces/default/pods";

/// Waits for something that must come to pass. The limit only keeps a failure from hanging.
#[track_caller]
pub(crate) fn until(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(180), "it never came to pass");
        std::thread::sleep(
            (began.elapsed() / 8).clamp(Duration::from_millis(10), Duration::from_secs(2)),
        );
    }
}

struct Servers(TempDir);

impl Servers {
    fn control(&self, command: &str, flags: &[&str]) -> bool {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/lab/cluster.sh");
        Command::new(script).arg(command).arg(self.0.path()).args(flags).status().unwrap().success()
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        self.control("down", &[]);
    }
}

pub(crate) struct Lab {
    admin: Client,
    runtime: Runtime,
    servers: Servers,
}

fn collection(object: &Value) -> String {
    let [version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap());
    let (root, ending) = (
        if version == "v1" { "api" } else { "apis" },
        if kind.ends_with('s') { "es" } else { "s" },
    );
    let scope = object["metadata"]["namespace"].as_str().map(|it| format!("namespaces/{it}/"));
    format!("/{root}/{version}/{}{}{ending}", scope.unwrap_or_default(), kind.to_lowercase())
}

impl Lab {
    /// With more flags for the API server.
    pub(crate) fn new(flags: &[&str]) -> Self {
        let servers = Servers(TempDir::new().unwrap());
        assert!(servers.control("up", flags));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let file = Kubeconfig::read_from(servers.0.path().join("kubeconfig")).unwrap();
        let admin = runtime.block_on(async {
            let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
            Client::try_from(config.unwrap()).unwrap()
        });
        Self { admin, runtime, servers }
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.servers.0.path().join(name)
    }

    pub(crate) fn restart_api_server(&self) {
        assert!(self.servers.control("crash", &[]) && self.servers.control("up", &[]));
        self.wait_for("/version");
    }

    /// Waits until the API server answers at a path.
    pub(crate) fn wait_for(&self, path: &str) {
        until(|| self.runtime.block_on(self.send("GET", path, None)).is_ok());
    }

    async fn send(&self, method: &str, path: &str, body: Option<&Value>) -> kube::Result<Value> {
        let kind =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request =
            http::Request::builder().method(method).uri(path).header("content-type", kind);
        self.admin
            .request(
                request.body(body.map(|it| it.to_string().into()).unwrap_or_default()).unwrap(),
            )
            .await
    }

    #[track_caller]
    pub(crate) fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Value {
        self.runtime.block_on(self.send(method, path, body)).unwrap()
    }

    pub(crate) fn create(&self, objects: impl IntoIterator<Item = Value>) {
        let create = async |it| _ = self.send("POST", &collection(&it), Some(&it)).await.unwrap();
        self.runtime.block_on(futures::stream::iter(objects).for_each_concurrent(8, create));
    }

    pub(crate) fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.call("GET", path, None)["items"].take()).unwrap()
    }

    pub(crate) fn pod(&self, name: &str) -> Value {
        self.call("GET", &format!("{PODS}/{name}"), None)
    }

    /// The names of the pods that are bound.
    pub(crate) fn bound(&self) -> Vec<String> {
        self.list(&format!("{PODS}?fieldSelector=spec.nodeName!="))
            .iter()
            .map(|it| it.name().into())
            .collect()
    }

    pub(crate) fn has_pending(&self) -> bool {
        !self.list(&format!("{PODS}?fieldSelector=spec.nodeName=&limit=1")).is_empty()
    }

    /// The names of the pods that have been evicted, which stay since no kubelet is here to end them.
    pub(crate) fn terminating(&self) -> Vec<String> {
        let all = self
            .list(PODS)
            .into_iter()
            .filter(|it| it["metadata"]["deletionTimestamp"].is_string());
        all.map(|it| it.name().into()).collect()
    }

    pub(crate) fn remove(&self, pod: &str) {
        self.call("DELETE", &format!("{PODS}/{pod}"), Some(&json!({"gracePeriodSeconds": 0})));
    }

    pub(crate) fn start(&self, flags: &[&str]) -> Replica {
        let log = self.file(&format!("replica-{}.log", fastrand::u64(..)));
        let mut command = Command::new(PROGRAM);
        command
            .arg("--kubeconfig")
            .arg(self.file("apportion.kubeconfig"))
            .arg("--listen=127.0.0.1:0");
        let process = command
            .args(flags)
            .env_remove("RUST_LOG")
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let replica = Replica { process, log };
        until(|| {
            replica.logged("listening").is_some()
                && replica.get("/readyz").starts_with("HTTP/1.0 200")
        });
        replica
    }
}

pub(crate) struct Replica {
    pub(crate) process: Child,
    log: PathBuf,
}

impl Replica {
    /// The first line of the log with this message.
    pub(crate) fn logged(&self, message: &str) -> Option<Value> {
        let text = std::fs::read_to_string(&self.log).unwrap();
        let lines = text.split_inclusive('\n').filter(|it| it.ends_with('\n'));
        lines
            .map(|it| serde_json::from_str::<Value>(it).unwrap())
            .find(|it| it["message"] == message)
    }

    pub(crate) fn get(&self, path: &str) -> String {
        let address = self.logged("listening").unwrap();
        let (mut stream, mut answer) =
            (TcpStream::connect(address["address"].as_str().unwrap()).unwrap(), String::new());
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    pub(crate) fn metric(&self, series: &str) -> f64 {
        let text = self.get("/metrics");
        let value =
            text.lines().find_map(|it| it.strip_prefix("apportion_kube_")?.strip_prefix(series));
        value.map_or(0.0, |it| it.trim().parse().unwrap())
    }

    pub(crate) fn writes(&self, action: &str, outcome: &str) -> f64 {
        self.metric(&format!(r#"writes_total{{action="{action}",outcome="{outcome}"}}"#))
    }

    pub(crate) fn signal(&self, name: &str) {
        let line = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &line]).status().unwrap().success());
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("{:.20000}", std::fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}
