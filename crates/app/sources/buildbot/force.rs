//! A master's force scheduler. This is the only code that asks a master to do anything but answer.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{Api, WHOLE_LIST, pair};
use crate::config::{self, Forcing};
use crate::sources::http::{Host, Hosts, Refused};

pub struct ForceScheduler {
    api: Api,
    pub settings: Forcing,
}

/// What a force scheduler's form asks for.
#[derive(Clone, Deserialize)]
pub struct Form {
    name: String,
    pub builder_names: Vec<String>,
    all_fields: Vec<Field>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Field {
    #[serde(rename = "fullName")]
    name: Option<String>,
    #[serde(rename = "type")]
    kind: String,
    required: bool,
    default: Value,
    fields: Vec<Field>,
}

/// A build request that the master has not finished.
#[derive(Deserialize)]
pub struct Pending {
    pub buildrequestid: i64,
    pub builderid: i64,
    /// A worker has taken it.
    pub claimed: bool,
}

pub struct Order<'a> {
    /// The builder's id on the master, and its name.
    pub builder: (i64, &'a str),
    pub branch: &'a str,
    pub revision: &'a str,
    pub worker: Option<&'a str>,
    pub reason: &'a str,
}

/// The master understood a request, and did not take it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Rejected(String);

impl Form {
    fn fields(&self) -> Vec<&Field> {
        let (mut nested, mut all) = (Vec::from_iter(&self.all_fields), Vec::new());
        while let Some(field) = nested.pop() {
            nested.extend(&field.fields);
            all.extend(field.fields.is_empty().then_some(field));
        }
        all
    }

    /// Whether the form has a field that takes what it is given.
    fn takes(&self, name: &str) -> bool {
        let mut fields = self.fields().into_iter();
        fields.any(|field| field.name.as_deref() == Some(name) && field.kind != "fixed")
    }

    /// A master ignores a value that its form has no field for. It would then build the newest commit instead.
    pub fn check(&self, settings: &Forcing) -> Result<()> {
        let names = || {
            let fields = self.fields().into_iter().filter(|it| it.kind != "fixed");
            let mut names = Vec::from_iter(fields.filter_map(|it| it.name.as_deref()));
            names.sort_unstable();
            names.join(", ")
        };
        let (scheduler, fields) = (&self.name, &settings.fields);
        ensure!(
            self.takes(&fields.revision),
            "the form of `{scheduler}` has no field `{}`. Name its field for the commit as `revision` in \
             `force_fields`. Its fields are {}",
            fields.revision,
            names()
        );
        let given = [&fields.revision, &fields.branch, &fields.reason];
        for field in self.fields() {
            let has_default = field.default.as_str().is_none_or(|text| !text.is_empty());
            let name = field.name.clone().unwrap_or_default();
            ensure!(
                !field.required
                    || has_default
                    || given.contains(&&name)
                    || settings.values.contains_key(&name),
                "the form of `{scheduler}` requires `{name}`. Give it a value in `force_values`"
            );
        }
        Ok(())
    }
}

impl ForceScheduler {
    /// `None` unless the config file names a force scheduler for the master.
    pub fn of(master: &config::Buildbot, hosts: &mut Hosts) -> Result<Option<Self>> {
        let with_api = |settings| {
            Ok(Self {
                api: Api::new(master, hosts)?,
                settings,
            })
        };
        master.forcing()?.map(with_api).transpose()
    }

    /// `None` if the master has no force scheduler of the name.
    pub async fn form(&self) -> Result<Option<Form>> {
        let forms: Vec<Form> = self
            .api
            .list("forceschedulers", Vec::new(), WHOLE_LIST)
            .await?;
        Ok(forms
            .into_iter()
            .find(|form| form.name == self.settings.scheduler))
    }

    pub async fn pending(&self) -> Result<Vec<Pending>> {
        let query = vec![pair("complete", false), pair("order", "buildrequestid")];
        self.api.list("buildrequests", query, WHOLE_LIST).await
    }

    /// Returns the master's id for the request. A [`Rejected`] error means that nothing will be built.
    pub async fn force(&self, form: &Form, order: &Order<'_>) -> Result<Option<i64>> {
        let fields = &self.settings.fields;
        let own = [
            (&fields.branch, Some(order.branch)),
            (&fields.revision, Some(order.revision)),
            (&fields.reason, Some(order.reason)),
            (&fields.worker, order.worker),
        ];
        let own = own.into_iter().filter(|it| form.takes(it.0));
        let mut params = BTreeMap::from_iter(
            self.settings
                .values
                .iter()
                .map(|(name, it)| (&**name, json!(it))),
        );
        params.extend(own.filter_map(|(name, value)| Some((&**name, json!(value?)))));
        // The master goes by the name, and its rules of access go by the id.
        params.insert("builderid", json!(order.builder.0.to_string()));
        params.insert("builderNames", json!([order.builder.1]));

        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "force", "params": params});
        let url = self
            .api
            .base
            .join(&format!("api/v2/forceschedulers/{}", form.name));
        let request = |host: &Host| host.request(Method::POST, url.clone()).json(&call);
        let is_explained = |status| status == StatusCode::BAD_REQUEST;
        let reply = match self.api.session.send_accepting(request, is_explained).await {
            Ok(reply) => reply,
            Err(error) => return Err(rejection(&error).map_or(error, |it| anyhow!(it))),
        };
        // The result is the buildset's id, and each builder's request by the builder's id.
        let answer: Value = reply.json().await?;
        match answer["result"][1].as_object() {
            Some(requests) => Ok(requests.values().next().and_then(Value::as_i64)),
            None => bail!(Rejected(format!(
                "the master said {}. Check `force_fields` and `force_values` against the scheduler's form",
                answer["error"]["message"]
            ))),
        }
    }
}

/// A proxy's 502 or 504 is no rejection, because the master may have taken the request.
fn rejection(error: &anyhow::Error) -> Option<Rejected> {
    let refused = error.downcast_ref::<Refused>()?;
    let advice = match refused.0.as_u16() {
        401 | 403 => {
            "Give botwatch a `username` and a `password` that the master's rules allow to force builds"
        }
        429 | 502.. => return None,
        _ => "The master's twistd.log may say why",
    };
    Some(Rejected(format!("{refused}. {advice}")))
}
