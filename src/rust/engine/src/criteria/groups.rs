//! Groups of observations, and the joint covariance of each group's predictors.

use super::group_score::GroupPosterior;
use super::score::Score;
use super::Observation;
use crate::inference::conditional::Conditional;
use crate::model::Model;
use crate::parallel::map_chunks;
use crate::vector::add_scaled;
use crate::{Error, Result};

/// A group's algebra is dense in the nodes that it touches.
const MAX_NODES: usize = 2000;
/// Nodes in one solve.
const BLOCK: usize = 32;

pub struct Group {
    /// Each with its site's place in `sites`, sorted by response.
    pub(super) members: Vec<(Observation, usize)>,
    pub sites: Vec<usize>,
    nodes: Vec<usize>,
}

pub struct Groups(Vec<Group>);

fn distinct(values: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut values: Vec<usize> = values.collect();
    values.sort_unstable();
    values.dedup();
    values
}

fn place(sorted: &[usize], value: usize) -> usize {
    sorted.partition_point(|&other| other < value)
}

impl Groups {
    /// `labels` number the groups without gaps.
    pub(super) fn new(model: &Model, observations: &[Observation], labels: &[u32]) -> Result<Self> {
        let mut members = vec![Vec::new(); labels.iter().max().map_or(0, |&last| last as usize + 1)];
        labels
            .iter()
            .zip(observations)
            .for_each(|(&label, observation)| members[label as usize].push(*observation));
        let design = &model.design;
        let group = |mut members: Vec<Observation>| {
            members.sort_by_key(|member| member.block);
            let sites = distinct(members.iter().map(|member| member.site));
            let sparse = sites.iter().flat_map(|&site| &design.nodes[design.slots(site)]);
            let nodes = distinct((0..design.width).chain(sparse.map(|&node| node as usize)));
            if nodes.len() > MAX_NODES {
                return Err(Error::Input(format!(
                    "a group depends on {} latent nodes, and at most {MAX_NODES} can be left out without a refit; \
                     use smaller groups, or refit with the group's responses missing",
                    nodes.len()
                )));
            }
            let members = members.into_iter().map(|member| (member, place(&sites, member.site))).collect();
            Ok(Group { members, sites, nodes })
        };
        members.into_iter().map(group).collect::<Result<_>>().map(Self)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// With `survival`, each group is a Poisson process up to its first event, and gets its PIT.
    pub fn score(&self, at: &Conditional, survival: bool) -> Result<Vec<Score>> {
        let totals = at.derivatives(&at.eta)?;
        let most = self.0.iter().map(|group| group.nodes.len()).max().unwrap_or(0).max(1);
        let chunks = map_chunks(self.len(), (MAX_NODES / most).pow(2).clamp(1, 128), |chunk| {
            let groups = &self.0[chunk];
            let score = |(group, covariance): (&Group, Vec<f64>)| {
                at.model.monitor.check()?;
                GroupPosterior::new(at, group, group.root(at, &covariance)?, &totals)?.score(survival)
            };
            groups.iter().zip(node_covariances(at, groups)?).map(score).collect::<Result<Vec<_>>>()
        })?;
        Ok(chunks.concat())
    }
}

/// The covariance of each group's nodes. A node that several groups share is solved for once.
fn node_covariances(at: &Conditional, groups: &[Group]) -> Result<Vec<Vec<f64>>> {
    let mut covariances = vec![Vec::new(); groups.len()];
    let mut columns = vec![0.0; at.size() * BLOCK];
    for block in distinct(groups.iter().flat_map(|group| group.nodes.iter().copied())).chunks(BLOCK) {
        at.model.monitor.check()?;
        columns.fill(0.0);
        block.iter().enumerate().for_each(|(k, node)| columns[node * BLOCK + k] = 1.0);
        at.factor.solve_many(&mut columns, BLOCK);
        for (group, covariance) in groups.iter().zip(&mut covariances) {
            for k in (0..block.len()).filter(|&k| group.nodes.binary_search(&block[k]).is_ok()) {
                covariance.extend(group.nodes.iter().map(|node| columns[node * BLOCK + k]));
            }
        }
    }
    Ok(covariances)
}

impl Group {
    /// The columns of an L with L L' the covariance of the sites' predictors. That matrix may be large
    /// and of low rank, so a pivoted Cholesky factorisation forms only the columns that it needs.
    fn root(&self, at: &Conditional, covariance: &[f64]) -> Result<Vec<Vec<f64>>> {
        let size = self.nodes.len();
        let local = |&site: &usize| {
            at.predictor.entries(site).map(|(node, x)| (place(&self.nodes, node), x)).collect()
        };
        let rows: Vec<Vec<(usize, f64)>> = self.sites.iter().map(local).collect();
        let variances: Vec<f64> =
            self.sites.iter().map(|&site| at.covariance.rows[site].max(1e-300)).collect();
        let mut unexplained = vec![1.0f64; rows.len()];
        let mut root: Vec<Vec<f64>> = Vec::new();
        while let Some(pivot) = (0..rows.len()).max_by(|&a, &b| unexplained[a].total_cmp(&unexplained[b])) {
            at.model.monitor.check()?;
            let mut with_nodes = vec![0.0; size];
            rows[pivot]
                .iter()
                .for_each(|&(node, x)| add_scaled(&mut with_nodes, x, &covariance[node * size..]));
            let with_site = |row: &Vec<(usize, f64)>| row.iter().map(|&(node, x)| x * with_nodes[node]).sum();
            let mut column: Vec<f64> = rows.iter().map(with_site).collect();
            root.iter().for_each(|earlier| add_scaled(&mut column, -earlier[pivot], earlier));
            if root.len() == size || column[pivot] <= 1e-12 * variances[pivot] {
                break;
            }
            let sd = column[pivot].sqrt();
            for ((value, share), variance) in column.iter_mut().zip(&mut unexplained).zip(&variances) {
                *value /= sd;
                *share -= *value * *value / variance;
            }
            root.push(column);
        }
        Ok(root)
    }
}
