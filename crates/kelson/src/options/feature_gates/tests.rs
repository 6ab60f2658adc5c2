use super::*;

fn resolved(version: &str, settings: &str, is_asked_for: bool) -> Result<(Profile, Vec<String>)> {
    resolve(version.parse().unwrap(), &settings.split(',').map(String::from).collect::<Vec<_>>(), is_asked_for)
}

/// A new version fails this until its gates are in `classes.txt`.
#[test]
fn every_gate_that_can_be_switched_has_a_class() {
    for version in Version::all() {
        let is_open = |state: &kelson_table::GateState| match class_of(state.gate) {
            None => !state.is_locked(),
            Some(Class::Alpha) => !state.is_locked() && state.stage() != Stage::Alpha,
            Some(_) => false,
        };
        let open: Vec<_> = gates(version).filter(is_open).map(|state| state.gate).collect();
        assert!(open.is_empty(), "classes.txt must say what {version} does about {open:?}");
    }
}

#[test]
fn the_file_names_gates_once_under_known_classes() {
    for (name, class) in classes::listed() {
        let count = classes::listed().filter(|(other, _)| *other == name).count();
        assert!(Gate::named(name).is_some() && class.is_some() && count == 1, "{name}");
    }
}

#[test]
fn a_setting_is_obeyed_noticed_or_refused() {
    let cases = [
        // (version, settings, the number of notices or words of the refusal)
        ("1.34", "kube:SidecarContainers=true,", Ok(0)),
        ("1.34", "AllAlpha=false", Ok(0)),
        ("1.34", "BtreeWatchCache=false", Ok(1)),
        ("1.34", "MemoryQoS=true", Ok(1)),
        ("1.34", "SidecarContainers=false", Err("only SidecarContainers=true: it is locked")),
        (
            "1.34",
            "EnvFiles=true",
            Err("it is alpha in Kubernetes 1.34, and changes the API; --kubernetes-version=1.35"),
        ),
        ("1.34", "ConstrainedImpersonation=false", Err("does not have that gate yet")),
        ("1.35", "MutatingAdmissionPolicy=true", Err("needs an alpha or beta API version")),
        ("1.36", "MutatingAdmissionPolicy=false", Ok(0)),
        ("1.37", "GenericWorkload=true", Err("needs an alpha or beta API version")),
        ("1.37", "SidecarContainers=true", Ok(1)),
        ("1.37", "BtreeWatchCache=false", Ok(1)),
        ("1.37", "SidecarContainers=false", Err("no longer has that gate")),
        ("1.37", "HostnameOverride=false", Err("locked in Kubernetes 1.37; --kubernetes-version=1.36")),
        ("1.37", "HostnameOverride=false,HostnameOverride=true", Ok(0)),
        ("1.37", "ContainerRestartRules=false", Err("RestartAllContainersOnContainerExits is on, but it needs")),
        ("1.37", "ContainerRestartRules=false,RestartAllContainersOnContainerExits=false", Ok(0)),
        ("1.37", "AllAlpha=true", Err("CBORServingAndStorage")),
        ("1.37", "AllBeta=true", Err("CoordinatedLeaderElection")),
        ("1.37", "Nonsense=true", Err("no gate called Nonsense")),
        ("1.37", "WatchList", Err("NAME=true")),
    ];
    for (version, settings, expected) in cases {
        match (resolved(version, settings, true), expected) {
            (Ok((_, notices)), Ok(count)) => assert_eq!(notices.len(), count, "{settings}"),
            (Err(error), Err(words)) => assert!(error.to_string().contains(words), "{settings}: {error}"),
            (outcome, _) => panic!("{settings}: {outcome:?}"),
        }
    }
}

#[test]
fn a_named_gate_wins_over_its_stage() {
    let (profile, _) = resolved("1.36", "EnvFiles=true,AllBeta=false", true).unwrap();
    let is_on = |gate| profile.is_on(gate);
    assert_eq!([Gate::EnvFiles, Gate::HostnameOverride, Gate::MutatingAdmissionPolicy].map(is_on), [true, false, true]);
    for version in Version::all() {
        resolved(version.name(), "AllBeta=false", true).unwrap();
    }
}

/// kelson has always taken each gate of 1.34 at its default there, and an internal one at either value.
#[test]
fn a_setting_for_the_oldest_version_fails_on_the_default_one_only_if_it_is_locked() {
    for state in gates(Version::OLDEST) {
        let is_internal = class_of(state.gate) == Some(Class::Internal);
        for wanted in [true, false].into_iter().filter(|wanted| is_internal || *wanted == state.is_on_by_default()) {
            let setting = format!("{}={wanted}", state.gate);
            resolved(Version::OLDEST.name(), &setting, true).unwrap();
            if let Err(error) = resolved(Version::DEFAULT.name(), &setting, false) {
                assert!(!is_internal && error.to_string().contains("it is locked"), "{setting}: {error}");
            }
        }
    }
    let (profile, notices) = resolved("1.37", "ContainerRestartRules=false", false).unwrap();
    assert!(!profile.is_on(Gate::RestartAllContainersOnContainerExits) && notices.len() == 1);
}
