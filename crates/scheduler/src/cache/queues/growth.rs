//! Building the tree: from a configuration, and from the queues that jobs name.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use apportion_engine::{Engine, QueueView, Schema};

use super::queue::{Queue, Role};
use super::quotas::{self, Spellings};
use super::usage::{Measure, STEPS, Usage};
use super::{Queues, Settings};
use crate::config::{ConfigError, QueueConfig, QueueSpec, path};
use crate::model::keys::QueueKey;
use crate::model::rejection::{Rejection, RejectionKind};
use crate::model::units::{self, UNLIMITED};

impl Queues {
    /// Builds the tree, and makes the engine's agree. Of the queues that a scheduler made, and that
    /// `config` lacks, the idle ones go. The host's own stay.
    pub(crate) fn install(
        engine: &Engine,
        schema: &Schema,
        config: &QueueConfig,
        settings: Settings,
        old: Option<&Self>,
        now: Duration,
    ) -> Result<Self, ConfigError> {
        let snapshot = engine.snapshot();
        let named = old.into_iter().flat_map(|old| old.by_path.values().map(|&queue| &old[queue]));
        let earlier =
            old.into_iter().flat_map(|old| old.past.clone()).filter(|it| !it.1.is_negligible(now));
        let mut queues = Self {
            all: Default::default(),
            by_path: BTreeMap::new(),
            paths: Default::default(),
            spellings: Spellings::of(&snapshot, schema),
            past: earlier
                .chain(named.filter_map(|it| Some((Arc::clone(&it.path), it.usage?))))
                .collect(),
            schema: schema.clone(),
            measure: Measure { calculator: settings.calculator.clone(), ..Measure::default() },
            settings,
            has_preemption: config.preemption,
            knows_users: false,
            step: None,
            created: Vec::new(),
            moved: Vec::new(),
        };
        // Siblings that all have a half-life are ranked by it, even if their parent has none.
        let mut shared = BTreeMap::new();
        for spec in config.queues() {
            let longest = shared.entry(path::parent(&spec.path)).or_insert(spec.halflife);
            *longest = longest.zip(spec.halflife).map(|(a, b)| a.max(b));
        }
        for spec in config.queues() {
            queues.vet(spec).map_err(|error| error.in_queue(&spec.path))?;
            let parent = path::parent(&spec.path).map(|path| queues.by_path[path]);
            let mut queue = queues.make(spec.clone(), parent, now);
            let below = shared.get(&Some(&*spec.path)).copied().flatten();
            queue.halflife_below = queue.halflife_below.or(below);
            queues.add(queue);
        }

        let has_jobs = |view: &QueueView<'_>| {
            let status = old.and_then(|old| old.status(&view.path().to_lowercase()));
            view.lease_count() > 0 || status.is_some_and(|it| it.waiting + it.running > 0)
        };
        let is_kept = |view: &QueueView<'_>| {
            let is_spent = view.path() == path::ROOT || !has_jobs(view);
            !(view.is_draining() || view.is_managed() && is_spent)
        };
        let kept = snapshot.queues().filter(is_kept);
        let mut all: BTreeMap<Arc<str>, _> = kept
            .map(|it| (it.path().into(), (quotas::maxima(&it, schema), it.is_managed())))
            .collect();
        for (key, queue) in queues.all.iter_mut() {
            // Every configuration has a root, so unless it limits it, a quota there is the host's.
            let is_bare_root = key == QueueKey::ROOT && queue.spec.max.is_empty();
            match all.get(&queue.engine_path) {
                Some((max, false)) if is_bare_root || queue.engine_path != queue.path => {
                    units::combine(&mut queue.max, max, u64::min);
                }
                _ => {
                    _ = all
                        .insert(Arc::clone(&queue.engine_path), (queue.max.clone(), !is_bare_root))
                }
            }
        }
        let all =
            all.iter().map(|(path, (max, is_ours))| (path, quotas::quota(max, schema, *is_ours)));
        engine.replace_queues(all).map_err(ConfigError::new)?;
        for (_, queue) in queues.all.iter_mut() {
            queue.engine_id = engine.queue_id(&queue.engine_path);
            queues.paths.extend(queue.engine_id.map(|id| (id, Arc::clone(&queue.engine_path))));
        }
        Ok(queues)
    }

    fn vet(&mut self, spec: &QueueSpec) -> Result<(), ConfigError> {
        for spec in [Some(spec), spec.template.as_deref()].into_iter().flatten() {
            let halflife = spec.halflife.filter(|it| !it.is_zero());
            self.knows_users |= !spec.limits.is_empty() || halflife.is_some();
            self.step = self.step.into_iter().chain(halflife.map(|it| it / STEPS)).min();
            for amounts in spec.amounts() {
                quotas::resolve(amounts, &self.schema, 0)?;
                let unknown = amounts.iter().find(|(name, _)| self.schema.resource(name).is_none());
                if let Some((name, _)) = unknown.filter(|_| self.settings.is_strict) {
                    return Err(ConfigError::new(format!("the engine has no resource {name:?}")));
                }
            }
        }
        Ok(())
    }

    /// The leaf for jobs of the queue at `path`, which is created if need be. Even a strict scheduler
    /// creates it for a job that is `known` already.
    pub(super) fn leaf(
        &mut self,
        engine: &Engine,
        path: &str,
        is_known: bool,
        now: Duration,
    ) -> Result<QueueKey, Rejection> {
        let queue = match self.by_path.get(path) {
            Some(&queue) => queue,
            None => {
                let shown = format!("{path:.200}");
                self.spellings.refresh(engine, &self.schema);
                if !(is_known || self.may_create(engine, path)) {
                    let message = format!("there is no queue {shown:?}");
                    return Err(Rejection::new(RejectionKind::UnknownQueue, message));
                }
                let fault =
                    |cause| Rejection::invalid(format!("cannot create queue {shown:?}: {cause}"));
                self.create(engine, path, true, now).map_err(fault)?
            }
        };
        let leaf = match self[queue].role {
            Role::Unused | Role::Leaf => queue,
            Role::Parent { own: Some(own) } => own,
            Role::Parent { own: None } => {
                let own = self.all.insert(self.nameless(queue, now));
                self.all[queue].role = Role::Parent { own: Some(own) };
                own
            }
        };
        self.all[leaf].role = Role::Leaf;
        Ok(leaf)
    }

    /// A strict scheduler makes only the queues that the engine has, or that a template provides for.
    pub(crate) fn may_create(&self, engine: &Engine, path: &str) -> bool {
        let above = || path::ancestors(path).find_map(|path| self.by_path.get(path));
        !self.settings.is_strict
            || engine.queue_id(path).is_some()
            || self.spellings.get(path).is_some()
            || above().is_some_and(|&queue| self[queue].template.is_some())
    }

    /// Makes `leaf`, which has jobs, the nameless child of a new queue that takes its name.
    fn split(&mut self, leaf: QueueKey, now: Duration) -> QueueKey {
        let named =
            self.add(Queue { role: Role::Parent { own: Some(leaf) }, ..self[leaf].clone() });
        let Queue { used, opted_out, promised, leaving, priorities, waiting, running, .. } =
            self[leaf].clone();
        let child = Queue { role: Role::Leaf, ..self.nameless(named, now) };
        self.all[leaf] =
            Queue { used, opted_out, promised, leaving, priorities, waiting, running, ..child };
        self.update(leaf, now, |_| ());
        self.moved.push(leaf);
        named
    }

    fn create(
        &mut self,
        engine: &Engine,
        path: &str,
        is_leaf: bool,
        now: Duration,
    ) -> Result<QueueKey, String> {
        path::check(path)?;
        let above = path::parent(path).unwrap_or(path::ROOT);
        let parent = match self.by_path.get(above) {
            Some(&parent) if self[parent].is_leaf() => self.split(parent, now),
            Some(&parent) => parent,
            None => self.create(engine, above, false, now)?,
        };
        let template = self[parent].template.as_deref().filter(|_| is_leaf);
        let spec = template.cloned().unwrap_or_else(|| QueueSpec::new(path));
        let mut queue = self.make(QueueSpec { path: path.to_owned(), ..spec }, Some(parent), now);
        let existing = engine.queue_id(&queue.engine_path).and_then(|id| {
            let snapshot = engine.snapshot();
            snapshot.queue(id).map(|it| (id, quotas::maxima(&it, &self.schema), it.is_managed()))
        });
        let id = match existing {
            // A quota that the engine has for it already, from the host or an older tree, stands.
            Some((id, max, is_ours)) if template.is_none() || !is_ours => {
                units::combine(&mut queue.max, &max, u64::min);
                id
            }
            _ => {
                self.spellings.count_change();
                let quota = quotas::quota(&queue.max, &self.schema, true);
                engine.set_queue(&queue.engine_path, quota).map_err(|error| error.to_string())?
            }
        };
        queue.engine_id = Some(id);
        self.paths.insert(id, Arc::clone(&queue.engine_path));
        self.created.push(Arc::clone(&queue.path));
        Ok(self.add(queue))
    }

    fn nameless(&self, parent: QueueKey, now: Duration) -> Queue {
        let Queue { path, engine_path, engine_id, .. } = &self[parent];
        let queue = self.make(QueueSpec::new(path), Some(parent), now);
        let max = vec![UNLIMITED; self.schema.len()].into();
        Queue {
            engine_path: Arc::clone(engine_path),
            engine_id: *engine_id,
            max,
            gauges: None,
            ..queue
        }
    }

    fn make(&self, mut spec: QueueSpec, parent: Option<QueueKey>, now: Duration) -> Queue {
        let above = parent.map(|parent| &self[parent]);
        above.inspect(|above| spec.inherit(&above.spec));
        let path: Arc<str> = spec.path.as_str().into();
        let (guaranteed, mut max) =
            (self.resolve(&spec.guaranteed, 0), self.resolve(&spec.max, UNLIMITED));
        let engine_path = match (self.spellings.get(&path), above) {
            (Some((spelling, cap)), _) => {
                units::combine(&mut max, cap, u64::min);
                Arc::clone(spelling)
            }
            (None, Some(up)) => format!("{}{}", up.engine_path, &path[up.path.len()..]).into(),
            (None, None) => Arc::clone(&path),
        };
        let zeros = units::zeros(self.schema.len());
        Queue {
            usage: Usage::new(
                above.and_then(|up| up.halflife_below),
                self.past.get(&path).copied(),
                now,
            ),
            path,
            parent,
            engine_path,
            engine_id: None,
            is_guaranteed: !units::is_zero(&guaranteed) || above.is_some_and(|up| up.is_guaranteed),
            guaranteed,
            max,
            halflife_below: spec.halflife,
            template: spec.template.take().map(Arc::from).or_else(|| above?.template.clone()),
            spec,
            role: if parent.is_none() { Role::Parent { own: None } } else { Role::Unused },
            used: zeros.clone(),
            opted_out: zeros.clone(),
            promised: zeros.clone(),
            leaving: zeros,
            priorities: BTreeMap::new(),
            waiting: 0,
            running: 0,
            gauges: self.settings.is_metered.then(Arc::default),
            turn: 0,
        }
    }

    fn add(&mut self, queue: Queue) -> QueueKey {
        if let Some(parent) = queue.parent.filter(|&parent| self[parent].role == Role::Unused) {
            self.all[parent].role = Role::Parent { own: None };
        }
        let (path, key) = (Arc::clone(&queue.path), self.all.insert(queue));
        self.by_path.insert(path, key);
        key
    }
}
