use super::list::List;
use super::model::{Subject, TopModel};
use crate::facts::machine::{Entry, Grouping, Machine, Order, programs_of};
use crate::output::listing::style::ListStyle;
use crate::sampling::{FailedRead, Observation, Round};
use crate::scale::Scale;
use crate::tui::theme::Theme;
use crate::tui::view::picture;
use crate::tui::worker::Model as _;

fn process(pid: u32, name: &str, percent_of_core: f64) -> Entry {
    Entry {
        pid: Some(pid),
        name: name.into(),
        user: Some(if pid == 7 { "root" } else { "ann" }.into()),
        command: Some(format!("/opt/bin/{name} --port=9{pid}")),
        parent_pid: if pid == 7 { None } else { Some(7) },
        window_s: 1.0,
        cpu_s: percent_of_core / 100.0,
        lifetime_cpu_s: Some(1000.0 / f64::from(pid)),
        rss_bytes: Some(if pid == 41 { 2 << 20 } else { 1 << 20 }),
        processes: 1,
        ..Entry::default()
    }
}

/// Each tree uses twice what its root does.
fn tell(model: &mut TopModel, processes: Vec<Entry>) {
    let tree = |root: &Entry| Entry {
        cpu_s: 2.0 * root.cpu_s,
        exited_children_s: 0.0,
        processes: 2,
        ..root.clone()
    };
    model.renew(|grouping| {
        Machine::example(match grouping {
            Grouping::Process | Grouping::Unit => processes.clone(),
            Grouping::Tree => processes.iter().map(tree).collect(),
            Grouping::Program => programs_of(processes.iter().cloned(), &Entry::default()),
        })
    });
}

fn three(busy: f64, was_busy: f64) -> Vec<Entry> {
    let hostile = "was\x1b[2Jbusy日";
    vec![process(7, "idle", 0.0), process(300, "Busy", busy), process(41, hostile, was_busy)]
}

fn sample() -> (TopModel, List) {
    let mut model = TopModel::default();
    for (busy, was_busy) in [(10.0, 100.0), (50.0, 0.0), (100.0, 0.0)] {
        tell(&mut model, three(busy, was_busy));
    }
    let style = ListStyle {
        grouping: Grouping::Process,
        order: Order::Cpu,
        scale: Scale::Core,
        is_verbose: false,
        most_rows: None,
    };
    let mut list = List::new(Theme { colour: false, unicode: true }, style);
    list.cpus = 4.0;
    (model, list)
}

fn lines(list: &mut List, model: &TopModel, width: u16) -> Vec<String> {
    let picture = picture(width, 8, |area, buffer| list.draw(model, area, buffer));
    picture.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn rows(list: &mut List, model: &TopModel, width: u16) -> Vec<String> {
    lines(list, model, width).into_iter().skip(3).filter(|row| !row.is_empty()).collect()
}

#[test]
fn the_busiest_come_first_under_the_total_and_names_are_text() {
    let (model, mut list) = sample();
    assert_eq!(lines(&mut list, &model, 80)[0], "100% of a core 25.0% of the machine 3 processes");
    assert_eq!(
        rows(&mut list, &model, 80),
        [
            "300 ann Busy 100% 1.00 MiB ▂▅█",
            r"41 ann was\x1b[2Jbusy日 0% 2.00 MiB █▁▁",
            "7 root idle 0% 1.00 MiB ▁▁▁",
        ]
    );
    list.theme.unicode = false;
    assert_eq!(rows(&mut list, &model, 40)[0], "300 Busy 100% .=#");
    assert!(rows(&mut list, &model, 100).concat().is_ascii());
    list.style.most_rows = Some(2);
    assert_eq!(rows(&mut list, &model, 100).len(), 2);
}

#[test]
fn a_key_goes_through_the_orders() {
    let (model, mut list) = sample();
    for (flag, first) in [
        ("sorted by memory", "41 ann"),
        ("sorted by time", "7 root idle 0% 2m 23s"),
        ("processes", "300"),
    ] {
        list.next_order(&model);
        let lines = lines(&mut list, &model, 80);
        assert!(lines[0].ends_with(flag) && lines[3].starts_with(first), "{lines:?}");
    }
}

#[test]
fn a_tree_is_indented_below_its_parent_unless_the_filter_hides_that() {
    let (model, mut list) = sample();
    list.toggle_grouping(Grouping::Tree, &model);
    assert_eq!(rows(&mut list, &model, 100)[1], "300 ann Busy 200% 1.00 MiB 2 ▂▅█");
    let shown = |list: &mut List| picture(100, 8, |area, buffer| list.draw(&model, area, buffer));
    assert!(
        shown(&mut list).contains("root       idle")
            && shown(&mut list).contains("ann          Busy")
    );
    list.set_filter(Some("busy".into()), &model);
    assert!(shown(&mut list).contains("ann        Busy"));
}

#[test]
fn a_filter_takes_a_name_a_pid_a_user_and_the_arguments_that_are_shown() {
    let (model, mut list) = sample();
    let pids = |list: &mut List, filter: &str| -> Vec<u32> {
        list.set_filter(Some(filter.into()), &model);
        let rows = rows(list, &model, 80);
        rows.iter().map(|row| row.split(' ').next().unwrap().parse().unwrap()).collect()
    };
    for (filter, found) in [("bUSY", &[300, 41][..]), ("4", &[41]), ("root", &[7]), ("=941", &[])] {
        assert_eq!(pids(&mut list, filter), found, "{filter}");
    }
    assert_eq!(list.highlighted(), None);
    list.wants_commands = true;
    assert_eq!(pids(&mut list, "=941"), [41]);
    assert_eq!(rows(&mut list, &model, 80), [r"41 ann was\x1b[2Jbusy日 --port=941 0%"]);
}

#[test]
fn a_process_shows_its_unit_and_is_found_by_it() {
    let (mut model, mut list) = sample();
    let within = |pid, unit: &str| Entry { unit: Some(unit.into()), ..process(pid, "spin", 50.0) };
    tell(&mut model, vec![within(8, "container 0123456789ab"), within(9, "a\x1b.service")]);
    assert_eq!(rows(&mut list, &model, 80)[0], "8 container 0123456789ab spin 50.0% 1.00 MiB ▅");
    list.set_filter(Some(".service".into()), &model);
    assert_eq!(rows(&mut list, &model, 120), [r"9 ann a\x1b.service spin 50.0% 1.00 MiB ▅"]);
    // Enter on a program sets this filter.
    list.set_filter(Some("spin in container 0123456789ab".into()), &model);
    assert_eq!(list.highlighted().unwrap().key.subject, Subject::Process(8));
}

#[test]
fn exited_children_have_a_row_while_their_sparkline_shows_them() {
    let (mut model, mut list) = sample();
    tell(&mut model, vec![Entry { exited_children_s: 0.8, ..process(7, "idle", 0.0) }]);
    assert_eq!(rows(&mut list, &model, 80)[0], "7 (children of idle) 80.0% - ▇");
    let readings_shown = (0..100).take_while(|_| {
        tell(&mut model, three(0.0, 0.0));
        rows(&mut list, &model, 80).iter().any(|row| row.contains("(children of idle) 0%"))
    });
    assert_eq!(readings_shown.count(), super::model::KEPT - 1);
}

#[test]
fn a_program_sums_its_processes() {
    let (mut model, mut list) = sample();
    tell(&mut model, [three(100.0, 0.0), vec![process(301, "Busy", 60.0)]].concat());
    list.toggle_grouping(Grouping::Program, &model);
    assert_eq!(rows(&mut list, &model, 80)[0], "ann Busy 160% 2.00 MiB 2 ▁▃▅█");
    assert_eq!(list.highlighted().unwrap().key.subject, Subject::Program("Busy".into()));
}

#[test]
fn the_highlight_follows_a_process_but_not_its_pid() {
    let (mut model, mut list) = sample();
    rows(&mut list, &model, 80);
    list.step(1);
    tell(&mut model, [three(100.0, 0.0), vec![process(9, "new", 50.0)]].concat());
    list.toggle_grouping(Grouping::Tree, &model);
    let chosen = list.highlighted().unwrap();
    assert!(chosen.key.subject == Subject::Process(41) && model.has(&chosen));
    tell(&mut model, vec![Entry { started: 1, ..process(41, "stranger", 400.0) }]);
    assert!(!model.has(&chosen));
}

#[test]
fn a_list_that_could_not_be_renewed_says_so() {
    let (mut model, mut list) = sample();
    let failure = Observation::Failed(FailedRead::example(true));
    model.add_round(Round::new(std::time::Instant::now(), vec![(0, failure)]));
    let shown = lines(&mut list, &model, 80).concat();
    assert!(shown.contains("out of date: ") && shown.contains("Busy"), "{shown}");
}

#[test]
fn any_size_can_be_drawn() {
    let (model, mut list) = sample();
    list.set_filter(Some("s".into()), &model);
    for (width, height) in (0..90).flat_map(|width| (0..6).map(move |height| (width, height))) {
        list.style.grouping =
            [Grouping::Process, Grouping::Tree, Grouping::Program][usize::from(width % 3)];
        list.wants_commands = width % 2 == 0;
        let shown = picture(width, height, |area, buffer| list.draw(&model, area, buffer));
        assert_eq!(shown.matches(" 100").count(), shown.matches(" 100%").count(), "{shown}");
    }
}
