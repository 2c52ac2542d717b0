//! A term whose nodes are independent given all others, such as a random intercept. Cubature
//! integrates each of these *leaves* by quadrature, and samples only the remaining *core*.

use std::ops::Range;

use super::tilt::{quadrature_rule, tilt_weights};
use super::Conditional;
use crate::math::normal;
use crate::model::Model;
use crate::vector::{add_scaled, cumulants, largest};
use crate::Result;

#[derive(Default)]
pub struct Leaves {
    pub nodes: Range<usize>,
    /// For each leaf, its sites and its slots in them.
    members: Vec<Vec<(usize, usize)>>,
}

impl Leaves {
    /// The largest term with a diagonal precision, no constraint, and at most one node in each site.
    pub fn of(model: &Model) -> Self {
        let (field, design) = (&model.field, &model.design);
        let slots_in = |site: usize, nodes: &Range<usize>| {
            let nodes = nodes.clone();
            design.slots(site).filter(move |&slot| nodes.contains(&(design.nodes[slot] as usize)))
        };
        let suits = |component: &&crate::latent::Component| {
            component.nodes.start >= design.width
                && field.entries[component.entries.clone()].iter().all(|entry| entry.row == entry.column)
                && !field
                    .subspace
                    .constraints
                    .indices
                    .iter()
                    .any(|&node| component.nodes.contains(&(node as usize)))
                && (0..design.sites).all(|site| slots_in(site, &component.nodes).count() <= 1)
        };
        let largest = field.components.iter().filter(suits).max_by_key(|component| component.nodes.len());
        let nodes = largest.map_or(0..0, |component| component.nodes.clone());
        let mut members = vec![Vec::new(); nodes.len()];
        for site in 0..design.sites {
            for slot in slots_in(site, &nodes) {
                members[design.nodes[slot] as usize - nodes.start].push((site, slot));
            }
        }
        Self { nodes, members }
    }

    /// Whether each of so many sites has no leaf.
    pub fn spares(&self, sites: usize) -> Vec<bool> {
        let mut is_spared = vec![true; sites];
        self.members.iter().flatten().for_each(|&(site, _)| is_spared[site] = false);
        is_spared
    }
}

/// One leaf at each of a block of values of the core, as deviations from the approximation's mean.
pub struct Integrated {
    /// Its mean under the Gaussian approximation.
    pub centres: Vec<f64>,
    /// log E[the product of its sites' p_i / g_i]
    pub log_ratios: Vec<f64>,
    /// Its first three cumulants under the true likelihood.
    pub cumulants: Vec<[f64; 3]>,
    /// A draw from that distribution.
    pub draws: Vec<f64>,
}

impl Conditional<'_> {
    /// `deviations` are a block of `count` draws from the approximation widened by `width`, node by node.
    /// `prior_precision` is the leaf's own.
    pub(super) fn integrate_leaf(
        &self,
        leaves: &Leaves,
        node: usize,
        prior_precision: f64,
        (deviations, count, width): (&[f64], usize, f64),
    ) -> Result<Integrated> {
        let (members, own) =
            (&leaves.members[node - leaves.nodes.start], &deviations[node * count..][..count]);
        let loading = |slot: usize| self.predictor.values[slot];
        let precision = prior_precision
            + members.iter().map(|&(site, slot)| self.precisions[site] * loading(slot).powi(2)).sum::<f64>();
        let sd = precision.sqrt().recip();

        let (mut cores, mut centres) = (vec![0.0; members.len() * count], vec![0.0; count]);
        for (&(site, slot), core) in members.iter().zip(cores.chunks_exact_mut(count)) {
            self.predictor.times_many(deviations, count, site..site + 1, core);
            add_scaled(core, -loading(slot), own);
            add_scaled(&mut centres, -self.precisions[site] * loading(slot) / precision, core);
        }
        let sites = members.iter().map(|member| member.0);
        let spread = sd * largest(members.iter().map(|member| loading(member.1)))
            / self.likelihood.curvature_scale(sites);
        let (nodes, weights) = quadrature_rule(spread);

        let (mut table, mut eta) = (vec![0.0; count * nodes.len()], Vec::new());
        for (&(site, slot), core) in members.iter().zip(cores.chunks_exact(count)) {
            let (mean, slope, precision) = (self.eta[site], self.slopes[site], self.precisions[site]);
            eta.clear();
            for (core, centre) in core.iter().zip(&centres) {
                eta.extend(nodes.iter().map(|z| mean + core + loading(slot) * (centre + sd * z)));
            }
            let kernels = self.likelihood.kernel(site..site + 1, &eta)?;
            for ((sum, kernel), eta) in table.iter_mut().zip(kernels).zip(&eta) {
                *sum += kernel - (eta - mean) * (slope - 0.5 * precision * (eta - mean));
            }
        }

        let mut leaf =
            Integrated { centres, log_ratios: Vec::new(), cumulants: Vec::new(), draws: Vec::new() };
        for ((tilted, centre), own) in table.chunks_exact_mut(nodes.len()).zip(&leaf.centres).zip(own) {
            leaf.log_ratios.push(tilt_weights(tilted, weights));
            leaf.cumulants.push(cumulants(nodes.iter().map(|z| centre + sd * z), tilted));
            // The leaf's own Gaussian noise, which is independent of the core, picks a node.
            let mut rest = normal::cdf((own - centre) / (width * sd));
            let picked = tilted.iter().position(|weight| {
                rest -= weight;
                rest <= 0.0
            });
            leaf.draws.push(centre + sd * nodes[picked.unwrap_or(nodes.len() / 2)]);
        }
        Ok(leaf)
    }
}
