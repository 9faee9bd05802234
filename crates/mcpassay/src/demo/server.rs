//! Joins the shop to MCP, and adds what `rmcp` leaves to a server's author.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Instant, SystemTime};

use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CompleteRequestParams, CompleteResult,
    CustomRequest, CustomResult, DiscoverResult, ErrorCode, GetPromptRequestParams,
    GetPromptResponse, Implementation, InitializeRequestParams, InitializeResult,
    ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult,
    MetaObject, PaginatedRequestParams, ProtocolVersion, ReadResourceRequestParams,
    ReadResourceResponse, ServerCapabilities, ServerConfig, object,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;

use super::content::{self, FIXED_TTL_MS};
use super::faults;
use super::shop::Shop;
use super::tools::{ShopTool, TOOLS};

const INSTRUCTIONS: &str = "Orders and refunds for a small pretend shop. Amounts are whole US cents. find_orders gives \
    the ids of a customer's orders, and create_refund pays one back. Data is kept in memory until the server stops.";

const LEGACY_METHODS: [&str; 2] = ["initialize", "logging/setLevel"];
const METHODS: [&str; 9] = [
    "completion/complete",
    "prompts/get",
    "prompts/list",
    "resources/list",
    "resources/read",
    "resources/templates/list",
    "server/discover",
    "tools/call",
    "tools/list",
];

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;
type Reply<T> = Result<T, ErrorData>;

/// Clones share one shop.
#[derive(Clone)]
pub struct OrderServer {
    shop: Arc<Mutex<Shop>>,
    faulty: bool,
    logs_calls: bool,
}

impl OrderServer {
    pub fn new(faulty: bool) -> Self {
        Self { shop: Arc::new(Mutex::new(Shop::seeded())), faulty, logs_calls: false }
    }

    /// For stdio, where a host keeps stderr. Over HTTP it would flood the user's terminal under load.
    pub fn logging_calls(self) -> Self {
        Self { logs_calls: !self.faulty, ..self }
    }

    fn shop(&self) -> MutexGuard<'_, Shop> {
        mcpassay_wire::lock(&self.shop)
    }
}

fn identity() -> Implementation {
    Implementation::new("mcpassay-demo", env!("CARGO_PKG_VERSION")).with_title("Demo order server")
}

fn is_modern(context: &Context) -> bool {
    context.protocol_version().is_some_and(|version| !version.has_initialize())
}

/// Without a handshake, every result says who sent it.
fn signature(context: &Context) -> Option<MetaObject> {
    is_modern(context)
        .then(|| MetaObject(object(json!({"io.modelcontextprotocol/serverInfo": identity()}))))
}

/// Answers with a list that fits on one page, never changes, and is the same for every user.
/// A macro, because the four result types share their fields but no trait.
macro_rules! whole_list {
    ($result:ident, $items:expr, $page:expr, $context:expr) => {
        match $page.and_then(|page| page.cursor) {
            Some(cursor) => Err(content::unknown("cursor", &cursor)),
            None => Ok($result { meta: signature(&$context), ..$result::with_all_items($items) }
                .with_ttl_ms(FIXED_TTL_MS)
                .with_cache_scope(CacheScope::Public)),
        }
    };
}

impl ServerHandler for OrderServer {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_completions()
            .enable_prompts()
            .enable_resources()
            .enable_tools();
        ServerConfig::new(capabilities.build())
            .with_server_info(identity())
            .with_instructions(INSTRUCTIONS)
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        _: Context,
    ) -> Reply<InitializeResult> {
        let mut result = self.negotiate_initialize(&request)?;
        // Logging is deprecated in 2026-07-28, so only a handshake offers it.
        result.capabilities.logging = Some(Default::default());
        // That revision has the method, but no capability for it.
        if result.protocol_version == ProtocolVersion::V_2024_11_05 {
            result.capabilities.completions = None;
        }
        Ok(result)
    }

    /// Some clients set a level unasked. The server sends no log messages, which honours every level.
    #[expect(deprecated, reason = "logging is current in the revisions that have this method")]
    async fn set_level(&self, _: rmcp::model::SetLevelRequestParams, _: Context) -> Reply<()> {
        Ok(())
    }

    async fn discover(&self, _: Context) -> Reply<DiscoverResult> {
        let result = DiscoverResult::from_server_info(
            self.supported_protocol_versions().into_owned(),
            self.get_info(),
        );
        Ok(result.with_ttl_ms(FIXED_TTL_MS).with_cache_scope(CacheScope::Public))
    }

    async fn list_tools(&self, page: Page, context: Context) -> Reply<ListToolsResult> {
        let mut tools: Vec<_> = TOOLS.iter().map(ShopTool::describe).collect();
        if self.faulty {
            tools.extend(faults::tools());
        }
        whole_list!(ListToolsResult, tools, page, context)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Reply<CallToolResponse> {
        let (name, arguments) = (request.name, request.arguments.unwrap_or_default());
        let (mut shop, began) = (self.shop(), Instant::now());
        let planted = self.faulty.then(|| faults::call(&mut shop, &name, &arguments)).flatten();
        let result = planted.unwrap_or_else(|| {
            let tool = TOOLS.iter().find(|tool| tool.name == name);
            Ok(tool.ok_or_else(|| content::unknown("tool", &name))?.call(&mut shop, arguments))
        })?;
        if self.logs_calls {
            let line = json!({
                "time": humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
                "level": "info",
                "request_id": context.id,
                "tool": name,
                "duration_ms": began.elapsed().as_millis() as u64,
            });
            crate::cli::console::tell(&format!("{line}\n"));
        }
        Ok(result.with_meta(signature(&context)).into())
    }

    async fn list_resources(&self, page: Page, context: Context) -> Reply<ListResourcesResult> {
        let mut resources = content::resources();
        resources.extend(self.faulty.then(faults::resource));
        whole_list!(ListResourcesResult, resources, page, context)
    }

    async fn list_resource_templates(
        &self,
        page: Page,
        context: Context,
    ) -> Reply<ListResourceTemplatesResult> {
        whole_list!(ListResourceTemplatesResult, content::templates(), page, context)
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Reply<ReadResourceResponse> {
        let mut result = content::read(&self.shop(), &request.uri)?;
        result.meta = signature(&context);
        Ok(result.into())
    }

    async fn list_prompts(&self, page: Page, context: Context) -> Reply<ListPromptsResult> {
        whole_list!(ListPromptsResult, content::prompts(), page, context)
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Reply<GetPromptResponse> {
        let mut result = content::prompt(&request.name, request.arguments.unwrap_or_default())?;
        result.meta = signature(&context);
        Ok(result.into())
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> Reply<CompleteResult> {
        let mut result = CompleteResult::new(content::complete(
            &self.shop(),
            &request.r#ref,
            &request.argument,
        )?);
        result.meta = signature(&context);
        Ok(result)
    }

    /// A known method also arrives here when `rmcp` cannot read its parameters.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: Context,
    ) -> Reply<CustomResult> {
        let method = request.method.as_str();
        Err(
            if METHODS.contains(&method)
                || (LEGACY_METHODS.contains(&method) && !is_modern(&context))
            {
                ErrorData::invalid_params(format!("Invalid params for {method}"), None)
            } else {
                ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None)
            },
        )
    }
}
