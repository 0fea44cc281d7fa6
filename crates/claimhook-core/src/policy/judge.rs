//! `[judge]`: the model endpoint.

use std::path::PathBuf;

use serde::Deserialize;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    #[default]
    OpenAi,
    Ollama,
    Anthropic,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JudgePolicy {
    pub url: Option<String>,
    pub model: Option<String>,
    pub api_key_file: Option<PathBuf>,
    pub api_key_env: Option<String>,
    pub api: Api,
    pub timeout_secs: u64,
    pub parallel: usize,
}

impl Default for JudgePolicy {
    fn default() -> Self {
        Self {
            url: None,
            model: None,
            api_key_file: None,
            api_key_env: None,
            api: Api::OpenAi,
            timeout_secs: 60,
            parallel: 8,
        }
    }
}

impl JudgePolicy {
    pub(super) fn validate(&self) -> Result<(), String> {
        if self.url.is_some() && self.model.is_none() {
            return Err("url is set but model is not; name the model to ask".to_owned());
        }
        Ok(())
    }
}
