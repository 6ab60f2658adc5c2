//! StorageVersionMigrations: write every object of a resource again, so that each is stored as a new one would be.
//!
//! A key is the name of a resource, so the migrations of one resource take turns.

mod definition;
mod plan;

use async_trait::async_trait;
use definition::{Definition, Edit};
use futures::future::join_all;
use kelson_meta::ApiError;
use kelson_table::Gate;
use kelson_types::meta::v1::PartialObjectMetadata;
use plan::{Migration, Outcome, Target};

use crate::{
    Config,
    objects::Metadata,
    runtime::{Api, Cache, Controller, Discovery, Executor, Failure, Key, Patch, Resource, Result, Setup, Spec},
    typed::Partial,
};

pub const CONTROLLERS: &[Spec<Config>] =
    &[Spec::new("storage-version-migrator", "storage-version-migrator-controller", build)
        .behind(Gate::StorageVersionMigrator)];

const DEFINITIONS: Resource = Resource::of::<kelson_types::apiextensions::v1::CustomResourceDefinition>();
/// No more than a controller may have waiting on one API group, so that a slow webhook only slows the work.
const BATCH: usize = 8;

struct Migrator {
    migrations: Cache<Migration>,
    api: Api,
    executor: Executor,
}

fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (migrations, queue) = (setup.watch::<Migration>(), setup.queue());
    migrations.on_change(move |change| {
        if change.alters(Migration::is_open) {
            change.versions().for_each(|migration| queue.add(migration.resource()));
        }
    });
    Box::new(Migrator { migrations, api: setup.api(), executor: setup.executor() })
}

#[async_trait]
impl Controller for Migrator {
    async fn reconcile(&self, key: &Key) -> Result {
        let open = self.migrations.all().into_iter().filter(|it| it.is_open() && it.resource() == *key);
        let Some(migration) = open.min_by_key(|it| (!it.is_running(), it.metadata.creation_timestamp)) else {
            // One that was deleted half way has left its mark there.
            let edit = self.definition(key).await?.and_then(|it| it.abandon(self.executor.now()));
            return self.edit_definition(key, edit).await;
        };
        let begun = self.executor.run_for_answers(key, plan::begin(&migration, self.executor.now())).await?;
        let migration = begun.latest(&migration);
        let outcome = match plan::target(&migration, &Discovery::read(&self.api).await?, self.executor.now()) {
            Target::Awaited(wait) => return self.executor.run(key, wait).await,
            Target::Unfit(why) => Err(why),
            Target::Found(resource) => match self.migrate(key, &migration, resource).await? {
                Some(outcome) => outcome,
                None => return Ok(()),
            },
        };
        self.executor.run(key, plan::conclude(&migration, &outcome, self.executor.now())).await
    }
}

impl Migrator {
    /// Nothing if the migration was called off.
    async fn migrate(&self, key: &Key, migration: &Migration, mut resource: Resource) -> Result<Option<Outcome>> {
        let before = self.definition(key).await?;
        // Through any other version, the fields that that one lacks would be lost.
        if let Some(version) = before.as_ref().and_then(Definition::served_storage_version) {
            resource.api_version = format!("{}/{version}", resource.group()).into();
        }
        let mark = before.as_ref().and_then(|it| it.begin(&migration.metadata.name, self.executor.now()));
        self.edit_definition(key, mark).await?;
        let list: Metadata = self.api.get(&format!("{}?limit=1", resource.collection(""))).await?;
        self.executor.run(key, plan::note_revision(migration, list.metadata.version())).await?;
        let Some(outcome) = self.rewrite(migration, &resource).await? else { return Ok(None) };
        if let Some(before) = before {
            let after = self.definition(key).await?.filter(|after| after.has_the_spec_of(&before));
            let after = after.ok_or_else(|| ApiError::new(409, "Conflict", "the definition changed meanwhile"))?;
            self.edit_definition(key, Some(after.conclude(&outcome, self.executor.now()))).await?;
        }
        Ok(Some(outcome))
    }

    async fn rewrite(&self, migration: &Migration, resource: &Resource) -> Result<Option<Outcome>> {
        let mut objects = Vec::new();
        self.api.list(resource, "", |object: Metadata| objects.push(object.metadata.key())).await?;
        // An empty patch undoes nobody's write, and the server stores it only where the stored form is outdated.
        let touch = |object| async move {
            let empty = Patch::merge(Partial::<PartialObjectMetadata>::object());
            (object, self.api.patch(&resource.path(object), empty).await)
        };
        for batch in objects.chunks(BATCH) {
            let cached = self.migrations.get(&migration.metadata.key());
            if cached.is_none_or(|it| it.metadata.uid != migration.metadata.uid || !it.is_open()) {
                return Ok(None);
            }
            for (object, answer) in join_all(batch.iter().map(touch)).await {
                if let Err(error) = answer
                    && let Err(why) = plan::judge(object, error)?
                {
                    return Ok(Some(Err(why)));
                }
            }
        }
        Ok(Some(Ok(())))
    }

    /// Nothing for a resource that is not a custom one.
    async fn definition(&self, key: &Key) -> Result<Option<Definition>> {
        match self.api.get(&DEFINITIONS.path(key)).await {
            Err(error) if error.is_missing() => Ok(None),
            answer => answer.map(Some),
        }
    }

    async fn edit_definition(&self, key: &Key, edit: Option<Edit>) -> Result {
        let Some(edit) = edit else { return Ok(()) };
        self.api.patch(&DEFINITIONS.path(key), Patch::merge(edit).on("status")).await.map(drop)
    }
}
